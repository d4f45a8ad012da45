#include "graph/activation_layer.h"
#include "softsign_kernel.h"

namespace crema {
namespace {

Softsign Read(const LayerConfig& /*config*/) { return {}; }

}  // namespace

void RegisterSoftsignLayer(LayerRegistry& registry) { AddActivation(registry, "Softsign", Read); }

}  // namespace crema
