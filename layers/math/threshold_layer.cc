#include "graph/activation_layer.h"
#include "layers/math/threshold_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Threshold Read(const LayerConfig& config) {
  return {config.Get<proto::ThresholdParameter>().threshold()};
}

}  // namespace

void RegisterThresholdLayer(LayerRegistry& registry) { AddActivation(registry, "Threshold", Read); }

}  // namespace crema
