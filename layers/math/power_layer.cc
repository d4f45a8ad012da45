#include "graph/activation_layer.h"
#include "layers/math/power_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Power Read(const LayerConfig& config) {
  const auto& settings = config.Get<proto::PowerParameter>();
  return {settings.power(), settings.scale(), settings.shift()};
}

}  // namespace

void RegisterPowerLayer(LayerRegistry& registry) {
  AddActivation(registry, "Power", Read, Purpose::kShiftsOrScales);
}

}  // namespace crema
