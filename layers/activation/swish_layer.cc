#include "graph/activation_layer.h"
#include "layers/activation/swish_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Swish Read(const LayerConfig& config) { return {config.Get<proto::SwishParameter>().beta()}; }

}  // namespace

void RegisterSwishLayer(LayerRegistry& registry) { AddActivation(registry, "Swish", Read); }

}  // namespace crema
