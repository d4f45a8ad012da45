#include <algorithm>

#include "graph/layer_registry.h"
#include "layers/shape/rearranging_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Axis i of the top is axis order[i] of the bottom. Those not listed follow in rising order.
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
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Shape y;
    for (const int axis : Order(bottoms[0])) y = y.Append(bottoms[0][axis]);
    return {{y}};
  }

  // The top's second axis is seldom its channels.
  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kNchw, Types::kAny, Reads::kNone, Reads::kNone};
  }

 private:
  std::vector<int> Order(const Shape& x) const {
    for (const int axis : listed_) x.Axis(axis, field_);
    RequireField(!lists_all_ || std::ssize(listed_) == x.num_axes(), field_,
                 "must be given once for each axis of ", x);
    std::vector<int> order = listed_;
    for (int axis = 0; axis < x.num_axes(); ++axis) {
      if (std::ranges::count(listed_, axis) == 0) order.push_back(axis);
    }
    return order;
  }

  Views Match(const Tensor& bottom, const Tensor& top) const override {
    return {View(bottom).Permute(Order(bottom.shape)), View(top)};
  }

  const char* field_;
  bool lists_all_;
  std::vector<int> listed_;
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
