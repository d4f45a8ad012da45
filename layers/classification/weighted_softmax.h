#pragma once

#include <memory>

#include "graph/layer.h"

namespace crema {

// SoftmaxWithLoss along `axis`, with each term times alpha·(1 - p)^gamma and its class's weight
// from loss_param. A third top has each label's term.
std::unique_ptr<Layer> MakeWeightedSoftmaxLoss(const LayerConfig& config, int axis, float alpha = 1,
                                               float gamma = 0);

}  // namespace crema
