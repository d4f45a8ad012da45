#include "graph/activation_layer.h"
#include "layers/activation/relu6_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Relu6 ReadRelu6(const LayerConfig& config) {
  return {config.Get<proto::ReLU6Parameter>().negative_slope()};
}

}  // namespace

void RegisterRelu6Layer(LayerRegistry& registry) { AddActivation(registry, "ReLU6", ReadRelu6); }

}  // namespace crema
