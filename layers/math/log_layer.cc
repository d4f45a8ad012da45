#include "graph/activation_layer.h"
#include "layers/math/log_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Logarithm Read(const LayerConfig& config) {
  const auto& settings = config.Get<proto::LogParameter>();
  const float base = settings.base();
  RequireField(base == -1 || (base > 0 && base != 1), "base",
               "must be positive and not 1, or -1 for e, not ", base);
  return {base == -1 ? 1 : 1 / std::log(double{base}), settings.scale(), settings.shift()};
}

}  // namespace

void RegisterLogLayer(LayerRegistry& registry) { AddActivation(registry, "Log", Read); }

}  // namespace crema
