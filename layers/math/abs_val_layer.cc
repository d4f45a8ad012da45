#include "graph/activation_layer.h"
#include "layers/math/abs_val_kernel.h"

namespace crema {
namespace {

AbsVal Read(const LayerConfig& /*config*/) { return {}; }

}  // namespace

void RegisterAbsValLayer(LayerRegistry& registry) { AddActivation(registry, "AbsVal", Read); }

}  // namespace crema
