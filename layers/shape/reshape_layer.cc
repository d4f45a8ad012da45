#include <algorithm>

#include "graph/layer_registry.h"
#include "layers/shape/reshaping_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Replaces `num_axes` axes from `axis` with `shape`, where 0 copies a size and -1 infers one.
class ReshapeLayer final : public ReshapingLayer {
 public:
  explicit ReshapeLayer(const LayerConfig& config)
      : ReshapingLayer(config), settings_(config.Get<proto::ReshapeParameter>()) {
    const auto& sizes = settings_.shape().dim();
    for (const int64_t size : sizes) FieldInRange("dim", size, -1, Shape::kMaxCount);
    RequireField(std::ranges::count(sizes, -1) <= 1, "dim", "may be -1 only once");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    // `axis` names a position between two axes, so -1 is after the last axis.
    const int axis = FieldInRange("axis", settings_.axis(), -x.num_axes() - 1, x.num_axes());
    const int first = axis < 0 ? x.num_axes() + axis + 1 : axis;
    const int replaced = FieldInRange("num_axes", settings_.num_axes(), -1, x.num_axes() - first);
    Shape y = x.Slice(0, first);
    std::optional<int> inferred;
    for (const int64_t size : settings_.shape().dim()) {
      RequireField(size != 0 || y.num_axes() < x.num_axes(), "dim", "0 copies axis ", y.num_axes(),
                   ", which ", x, " lacks");
      if (size == -1) inferred = y.num_axes();
      y = y.Append(size == 0 ? x[y.num_axes()] : std::abs(size));
    }
    if (replaced >= 0) y = y.Append(x.Slice(first + replaced, x.num_axes()));
    if (inferred && y.count() > 0) y = y.With(*inferred, x.count() / y.count());
    RequireField(y.count() == x.count(), "shape", "gives ", y, ", which does not fit the ",
                 x.count(), " values of ", x);
    return {{y}};
  }

 private:
  proto::ReshapeParameter settings_;
};

}  // namespace

void RegisterReshapeLayer(LayerRegistry& registry) { registry.Add<ReshapeLayer>("Reshape"); }

}  // namespace crema
