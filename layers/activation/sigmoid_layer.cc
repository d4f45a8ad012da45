#include "graph/activation_layer.h"
#include "layers/activation/sigmoid_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Sigmoid Read(const LayerConfig& config) {
  config
      .Get<proto::SigmoidParameter>();  // Its only setting is the engine, and there is one kernel.
  return {};
}

}  // namespace

void RegisterSigmoidLayer(LayerRegistry& registry) { AddActivation(registry, "Sigmoid", Read); }

}  // namespace crema
