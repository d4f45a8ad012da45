#include "graph/activation_layer.h"
#include "layers/math/exp_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Exponential Read(const LayerConfig& config) {
  const auto& settings = config.Get<proto::ExpParameter>();
  const float base = settings.base();
  RequireField(base == -1 || base > 0, "base", "must be positive, or -1 for e, not ", base);
  const double log_base = base == -1 ? 1 : std::log(double{base});
  return {log_base * settings.scale(), log_base * settings.shift()};
}

}  // namespace

void RegisterExpLayer(LayerRegistry& registry) { AddActivation(registry, "Exp", Read); }

}  // namespace crema
