#include "layers/activation/activation_layer.h"
#include "layers/math/threshold_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Threshold Read(const LayerConfig& config) {
  return {config.Get<proto::ThresholdParameter>().threshold()};
}

}  // namespace

void RegisterThresholdLayer(LayerRegistry& registry) {
  registry.Add<ActivationLayer<Threshold, Read>>("Threshold");
}

}  // namespace crema
