#include "graph/activation_layer.h"
#include "layers/activation/elu_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Elu Read(const LayerConfig& config) { return {config.Get<proto::ELUParameter>().alpha()}; }

}  // namespace

void RegisterEluLayer(LayerRegistry& registry) { AddActivation(registry, "ELU", Read); }

}  // namespace crema
