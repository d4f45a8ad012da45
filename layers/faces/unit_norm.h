#pragma once

#include <memory>

#include "graph/layer.h"

namespace crema {

// The "Normalize" of caffe-windows: it divides each pixel's channels by their norm.
std::unique_ptr<Layer> MakeUnitNormLayer(const LayerConfig& config);

}  // namespace crema
