#include "graph/activation_layer.h"
#include "layers/math/bnll_kernel.h"

namespace crema {
namespace {

Bnll Read(const LayerConfig& /*config*/) { return {}; }

}  // namespace

void RegisterBnllLayer(LayerRegistry& registry) { AddActivation(registry, "BNLL", Read); }

}  // namespace crema
