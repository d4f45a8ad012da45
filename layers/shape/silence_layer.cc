#include "graph/layer_registry.h"

namespace crema {
namespace {

// Reads its bottoms and does nothing, so that they are not outputs of the net.
class SilenceLayer final : public SimpleLayer {
 public:
  explicit SilenceLayer(const LayerConfig& config) {
    config.RequireBottoms(1, LayerConfig::kAny);
    config.RequireTops(0, 0);
  }

  Signature Infer(std::span<const Shape>) const override { return {}; }
  Traits traits(std::span<const Shape>) const override { return {Layouts::kAny, Types::kAny}; }
  void Forward(const Frame&) const override {}
};

}  // namespace

void RegisterSilenceLayer(LayerRegistry& registry) { registry.Add<SilenceLayer>("Silence"); }

}  // namespace crema
