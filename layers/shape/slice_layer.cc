#include "graph/layer_registry.h"
#include "graph/view_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Cuts the bottom along one axis: at the slice points, or else into equal parts.
class SliceLayer final : public ViewLayer {
 public:
  explicit SliceLayer(const LayerConfig& config) : tops_(config.tops()) {
    config.RequireBottoms(1, 1);
    config.RequireTops(1, LayerConfig::kAny);
    const auto& settings = config.Get<proto::SliceParameter>();
    RequireField(!settings.has_axis() || !settings.has_slice_dim(), "slice_dim",
                 "cannot stand beside axis");
    axis_ = settings.has_slice_dim() ? int64_t{settings.slice_dim()} : settings.axis();
    points_.assign(settings.slice_point().begin(), settings.slice_point().end());
    RequireField(points_.empty() || std::ssize(points_) == tops_ - 1, "slice_point", "has ",
                 points_.size(), " values, but ", tops_, " tops need ", tops_ - 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const int axis = x.Axis(axis_);
    if (points_.empty()) {
      Require(x[axis] % tops_ == 0, "axis ", axis, " of ", x, " does not divide into ", tops_,
              " tops");
      return {std::vector(tops_, x.With(axis, x[axis] / tops_))};
    }
    Signature signature;
    int64_t first = 0;
    for (const int64_t point : points_) {
      RequireField(point > first && point < x[axis], "slice_point", point, " must be above ", first,
                   " and below ", x[axis]);
      signature.tops.push_back(x.With(axis, point - std::exchange(first, point)));
    }
    signature.tops.push_back(x.With(axis, x[axis] - first));
    return signature;
  }

 private:
  Role role() const override { return role::Cut{axis_}; }

  int tops_;
  int64_t axis_;
  std::vector<int64_t> points_;
};

}  // namespace

void RegisterSliceLayer(LayerRegistry& registry) { registry.Add<SliceLayer>("Slice"); }

}  // namespace crema
