#include <algorithm>

#include "graph/layer_registry.h"
#include "layers/shape/rearranging_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Axis i of the top is axis order[i] of the bottom. Unlisted axes follow in ascending order.
class PermuteLayer final : public RearrangingLayer {
 public:
  // Transpose calls the field `dim`, and must list every axis.
  PermuteLayer(const LayerConfig& config, const char* field, const auto& order, bool lists_all)
      : field_(field), lists_all_(lists_all) {
    config.RequireOneToOne();
    for (const int64_t axis : order) {
      RequireField(std::ranges::count(listed_, axis) == 0, field, "has axis ", axis, " twice");
      listed_.push_back(static_cast<int>(FieldInRange(field, axis, 0, Shape::kMaxAxes - 1)));
    }
    order_ = listed_;
    for (int axis = 0; axis < Shape::kMaxAxes; ++axis) {
      if (std::ranges::count(listed_, axis) == 0) order_.push_back(axis);
    }
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    for (const int axis : listed_) x.Axis(axis, field_);
    RequireField(!lists_all_ || std::ssize(listed_) == x.num_axes(), field_,
                 "must be given once for each axis of ", x);
    Shape y;
    for (const int axis : Order(x)) y = y.Append(x[axis]);
    return {{y}};
  }

  // The top's second axis is seldom its channels.
  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAnyToNchw, Types::kAny, Reads::kNone, Reads::kNone};
  }

 private:
  std::span<const int> Order(const Shape& x) const { return std::span(order_).first(x.num_axes()); }

  Views Match(const Tensor& bottom, const Tensor& top) const override {
    return {View(bottom).Permute(Order(bottom.shape)), View(top)};
  }

  const char* field_;
  bool lists_all_;
  std::vector<int> listed_;
  std::vector<int> order_;  // The listed axes and then all the others, up to Shape::kMaxAxes.
};

}  // namespace

void RegisterPermuteLayer(LayerRegistry& registry) {
  registry.Add("Permute", [](const LayerConfig& config) {
    return std::make_unique<PermuteLayer>(
        config, "order", config.Get<proto::PermuteParameter>().order(), /*lists_all=*/false);
  });
  registry.Add("Transpose", [](const LayerConfig& config) {
    return std::make_unique<PermuteLayer>(
        config, "dim", config.Get<proto::TransposeParameter>().dim(), /*lists_all=*/true);
  });
}

}  // namespace crema
