#include "graph/layer_registry.h"
#include "layers/shape/reshaping_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Makes one axis of those from `axis` to `end_axis`.
class FlattenLayer final : public ReshapingLayer {
 public:
  explicit FlattenLayer(const LayerConfig& config)
      : ReshapingLayer(config), settings_(config.Get<proto::FlattenParameter>()) {}

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const int first = x.Axis(settings_.axis()), end = x.Axis(settings_.end_axis(), "end_axis") + 1;
    RequireField(first <= end, "end_axis", settings_.end_axis(), " comes before axis ", first);
    return {{x.Slice(0, first).Append(x.count(first, end)).Append(x.Slice(end, x.num_axes()))}};
  }

 private:
  proto::FlattenParameter settings_;
};

}  // namespace

void RegisterFlattenLayer(LayerRegistry& registry) { registry.Add<FlattenLayer>("Flatten"); }

}  // namespace crema
