#include "graph/layer_registry.h"
#include "ops/copy.h"

namespace crema {
namespace {

// Each top is a copy of the bottom.
class SplitLayer final : public Layer {
 public:
  explicit SplitLayer(const LayerConfig& config) : tops_(config.tops()) {
    config.RequireBottoms(1, 1);
    config.RequireTops(1, LayerConfig::kAny);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    return {std::vector(tops_, bottoms[0])};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kAny, Reads::kNone, Reads::kNone};
  }

  void Forward(const Frame& f) override {
    for (const Tensor& top : f.tops) Copy(f.device, f.bottoms[0], top);
  }

  void Backward(const Frame& f) override {
    Destination dx = f.bottom_diffs[0];
    for (const Tensor& dy : f.top_diffs) {
      Copy(f.device, dy, dx);
      dx.accumulate = true;
    }
  }

 private:
  int tops_;
};

}  // namespace

void RegisterSplitLayer(LayerRegistry& registry) { registry.Add<SplitLayer>("Split"); }

}  // namespace crema
