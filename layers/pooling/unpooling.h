#pragma once

#include <memory>

#include "graph/layer.h"

namespace crema {

// SegNet's Upsample, which has two bottoms.
std::unique_ptr<Layer> MakeUnpooling(const LayerConfig& config);

}  // namespace crema
