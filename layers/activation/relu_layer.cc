#include "graph/activation_layer.h"
#include "layers/activation/relu_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Relu Read(const LayerConfig& config) {
  return {config.Get<proto::ReLUParameter>().negative_slope()};
}

}  // namespace

void RegisterReluLayer(LayerRegistry& registry) { AddActivation(registry, "ReLU", Read); }

}  // namespace crema
