#include "graph/activation_layer.h"
#include "layers/activation/tanh_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

HyperbolicTangent Read(const LayerConfig& config) {
  config.Get<proto::TanHParameter>();  // Its only setting is the engine, and there is one kernel.
  return {};
}

}  // namespace

void RegisterTanhLayer(LayerRegistry& registry) { AddActivation(registry, "TanH", Read); }

}  // namespace crema
