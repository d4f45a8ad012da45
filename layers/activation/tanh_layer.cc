#include "graph/layer_registry.h"
#include "graph/map_layer.h"
#include "layers/activation/tanh_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

// y = tanh x
class TanhLayer final : public MapLayer {
 public:
  explicit TanhLayer(const LayerConfig& config) : MapLayer(config) {
    config.Get<proto::TanHParameter>();  // Its only setting is the engine, and there is one kernel.
  }

  Traits traits(std::span<const Shape>) const override {
    return MapTraits(Reads::kNone, Reads::kAll);
  }

  void Forward(const Frame& f) override { Map(f.device, TanhForward{}, f.tops[0], f.bottoms[0]); }

  void Backward(const Frame& f) override {
    Map(f.device, TanhGradient{}, f.bottom_diffs[0], f.top_diffs[0], f.tops[0]);
  }
};

}  // namespace

void RegisterTanhLayer(LayerRegistry& registry) { registry.Add<TanhLayer>("TanH"); }

}  // namespace crema
