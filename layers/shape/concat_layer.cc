#include "graph/layer_registry.h"
#include "graph/view_layer.h"
#include "layers/shape/rounding_hint.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Joins the bottoms along one axis.
class ConcatLayer final : public ViewLayer {
 public:
  explicit ConcatLayer(const LayerConfig& config) {
    config.RequireBottoms(1, LayerConfig::kAny);
    config.RequireTops(1, 1);
    const auto& settings = config.Get<proto::ConcatParameter>();
    RequireField(!settings.has_axis() || !settings.has_concat_dim(), "concat_dim",
                 "cannot stand beside axis");
    axis_ = settings.has_concat_dim() ? int64_t{settings.concat_dim()} : settings.axis();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& first = bottoms[0];
    const int axis = first.Axis(axis_);
    int64_t total = 0;
    for (const Shape& other : bottoms) {
      Require(other.num_axes() == first.num_axes() && other.With(axis, first[axis]) == first,
              "its bottoms may differ only in axis ", axis, ", but have shapes ", first, " and ",
              other, RoundingHint(first, other));
      total += other[axis];
    }
    return {{first.With(axis, total)}};
  }

 private:
  Role role() const override { return role::Join{axis_}; }

  int64_t axis_;
};

}  // namespace

void RegisterConcatLayer(LayerRegistry& registry) { registry.Add<ConcatLayer>("Concat"); }

}  // namespace crema
