#include "graph/layer_registry.h"
#include "layers/shape/parts.h"
#include "layers/shape/rounding_hint.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Joins the bottoms along one axis.
class ConcatLayer final : public Layer {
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

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kAny, Reads::kNone, Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    places_ = PlacesOf(f.bottoms, f.tops[0], f.tops[0].shape.Axis(axis_));
  }

  void Forward(const Frame& f) override {
    for (size_t i = 0; i < places_.size(); ++i) {
      Copy(f.device, f.bottoms[i].data, View(f.bottoms[i]), f.tops[0], places_[i]);
    }
  }

  void Backward(const Frame& f) override {
    for (size_t i = 0; i < places_.size(); ++i) {
      Copy(f.device, f.top_diffs[0].data, places_[i], f.bottom_diffs[i], View(f.bottoms[i]));
    }
  }

 private:
  int64_t axis_;
  std::vector<View> places_;
};

}  // namespace

void RegisterConcatLayer(LayerRegistry& registry) { registry.Add<ConcatLayer>("Concat"); }

}  // namespace crema
