#include "layers/activation/activation_layer.h"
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

void RegisterClipLayer(LayerRegistry& registry) {
  registry.Add<ActivationLayer<Clip, Read>>("Clip");
}

}  // namespace crema
