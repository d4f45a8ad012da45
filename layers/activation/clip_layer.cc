#include "graph/activation_layer.h"
#include "layers/activation/clip_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

Clip Read(const LayerConfig& config) {
  const auto& settings = config.Get<proto::ClipParameter>();
  RequireField(settings.has_min(), "clip_param", "is missing");
  RequireField(settings.min() <= settings.max(), "min", settings.min(), " is above max ",
               settings.max());
  return {settings.min(), settings.max()};
}

}  // namespace

void RegisterClipLayer(LayerRegistry& registry) { AddActivation(registry, "Clip", Read); }

}  // namespace crema
