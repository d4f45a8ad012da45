#include "graph/layer_registry.h"
#include "graph/view_layer.h"

namespace crema {
namespace {

// Each top has the bottom's values.
class SplitLayer final : public ViewLayer {
 public:
  explicit SplitLayer(const LayerConfig& config) : tops_(config.tops()) {
    config.RequireBottoms(1, 1);
    config.RequireTops(1, LayerConfig::kAny);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    return {std::vector(tops_, bottoms[0])};
  }

 private:
  Role role() const override { return role::Alias{}; }

  int tops_;
};

}  // namespace

void RegisterSplitLayer(LayerRegistry& registry) { registry.Add<SplitLayer>("Split"); }

}  // namespace crema
