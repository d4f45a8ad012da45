#include "graph/activation_layer.h"
#include "layers/activation/sigmoid_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Sigmoid Read(const LayerConfig& config) {
  // This only marks the block as read. Its one setting, the engine, makes no difference.
  config.Get<proto::SigmoidParameter>();
  return {};
}

}  // namespace

void RegisterSigmoidLayer(LayerRegistry& registry) { AddActivation(registry, "Sigmoid", Read); }

}  // namespace crema
