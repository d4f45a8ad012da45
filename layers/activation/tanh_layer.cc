#include "graph/activation_layer.h"
#include "layers/activation/tanh_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

HyperbolicTangent Read(const LayerConfig& config) {
  // This only marks the block as read. Its one setting, the engine, makes no difference.
  config.Get<proto::TanHParameter>();
  return {};
}

}  // namespace

void RegisterTanhLayer(LayerRegistry& registry) { AddActivation(registry, "TanH", Read); }

}  // namespace crema
