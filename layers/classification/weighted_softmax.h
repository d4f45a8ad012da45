#pragma once

#include <memory>

#include "graph/layer.h"

namespace crema {

// Makes a SoftmaxWithLoss along `axis` that multiplies each term by alpha·(1 - p)^gamma, and by its
// class's weight from loss_param. An optional third top holds each label's term.
std::unique_ptr<Layer> MakeWeightedSoftmaxLoss(const LayerConfig& config, int axis, float alpha = 1,
                                               float gamma = 0);

}  // namespace crema
