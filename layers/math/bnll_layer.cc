#include "layers/activation/activation_layer.h"
#include "layers/math/bnll_kernel.h"

namespace crema {
namespace {

Bnll Read(const LayerConfig& /*config*/) { return {}; }

}  // namespace

void RegisterBnllLayer(LayerRegistry& registry) {
  registry.Add<ActivationLayer<Bnll, Read>>("BNLL");
}

}  // namespace crema
