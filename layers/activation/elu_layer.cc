#include "layers/activation/activation_layer.h"
#include "layers/activation/elu_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Elu Read(const LayerConfig& config) { return {config.Get<proto::ELUParameter>().alpha()}; }

}  // namespace

void RegisterEluLayer(LayerRegistry& registry) { registry.Add<ActivationLayer<Elu, Read>>("ELU"); }

}  // namespace crema
