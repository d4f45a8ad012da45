#include "graph/layer_registry.h"
#include "layers/detection/prior_boxes.h"
#include "ops/host_values.h"

namespace crema {
namespace {

class ConstantTop final : public Operation {
 public:
  ConstantTop(const Frame& f, std::span<const float> values) {
    StageFloats(f.device, values, f.tops[0].dtype, values_);
  }
  void Forward(const Frame& f) override { values_.Forward(f.device, f.tops[0]); }

 private:
  HostBatch values_;
};

// The top depends only on the shapes of the bottoms: a feature map, and the image.
class PriorBoxLayer final : public Layer {
 public:
  explicit PriorBoxLayer(const LayerConfig& config)
      : boxes_(config.Get<proto::PriorBoxParameter>()) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    return {{boxes_.ShapeFor(bottoms[0], bottoms[1])}};
  }

  Traits traits(std::span<const Shape>) const override { return {.differentiable_bottoms = 0}; }

  std::unique_ptr<Operation> Prepare(const Frame& f) const override {
    return std::make_unique<ConstantTop>(f,
                                         boxes_.ValuesFor(f.bottoms[0].shape, f.bottoms[1].shape));
  }

 private:
  PriorBoxes boxes_;
};

}  // namespace

void RegisterPriorBoxLayer(LayerRegistry& registry) { registry.Add<PriorBoxLayer>("PriorBox"); }

}  // namespace crema
