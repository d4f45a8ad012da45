#include "graph/layer_registry.h"
#include "layers/indexing/indexed_rows.h"

namespace crema {
namespace {

// y[i] = x[indices[i]], along the first axis.
class BatchReindexLayer final : public SimpleLayer {
 public:
  explicit BatchReindexLayer(const LayerConfig& config) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &x = bottoms[0], &indices = bottoms[1];
    Require(x.num_axes() > 0, "the first bottom has no axes");
    Require(indices.num_axes() == 1, "the indices need one axis, but have shape ", indices);
    return {{x.With(0, indices[0])}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_tops = Reads::kNone, .differentiable_bottoms = 1};
  }

  void Forward(const Frame& f) const override {
    GatherRows(f, f.bottoms[0], f.bottoms[1], f.tops[0]);
  }

  void Backward(const Frame& f) const override {
    ScatterRows(f, f.bottoms[0], f.bottoms[1], f.top_diffs[0], f.bottom_diffs[0]);
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadIndex(f.bottoms[0], fault);
  }
};

}  // namespace

void RegisterBatchReindexLayer(LayerRegistry& registry) {
  registry.Add<BatchReindexLayer>("BatchReindex");
}

}  // namespace crema
