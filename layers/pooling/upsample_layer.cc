#include "graph/layer_registry.h"
#include "layers/pooling/unpooling.h"
#include "layers/shape/rearranging_layer.h"
#include "layers/vision/window_settings.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// Repeats each value `scale` times along each spatial axis.
class UpsampleLayer final : public RearrangingLayer {
 public:
  explicit UpsampleLayer(const LayerConfig& config)
      : UpsampleLayer(config.Get<proto::UpsampleParameter>()) {
    config.RequireOneToOne();
    const auto& s = config.Get<proto::UpsampleParameter>();
    RequireField(!s.has_scale_h() && !s.has_scale_w() && !s.has_upsample_h() &&
                     !s.has_upsample_w() && !s.pad_out_h() && !s.pad_out_w(),
                 "upsample_param",
                 "has fields for unpooling, which needs a mask as a second bottom");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Shape y = bottoms[0];
    const int axes = y.num_axes() - 2;
    Require(axes >= 1 && axes <= Window::kMaxAxes, "the bottom needs 1 to ", Window::kMaxAxes,
            " spatial axes beside its batch and channels, but is ", y);
    for (int i = 0; i < axes; ++i) y = y.With(first_ + i, y[first_ + i] * scale_.at(i, axes));
    return {{y}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {first_ == 2 ? Layouts::kAny : Layouts::kNchw, Types::kAny, Reads::kNone, Reads::kNone};
  }

 private:
  explicit UpsampleLayer(const proto::UpsampleParameter& settings)
      : scale_("scale", {settings.scale().begin(), settings.scale().end()}, 1),
        first_(settings.data_format() == proto::NHWC ? 1 : 2) {}

  Views Match(const Tensor& bottom, const Tensor& top) const override {
    Views views{View(bottom), View(top)};
    const int axes = bottom.shape.num_axes() - 2;
    for (int i = axes - 1; i >= 0; --i) {
      views.bottom.Repeat(first_ + i + 1, scale_.at(i, axes));
      views.top.Split(first_ + i, bottom.shape[first_ + i]);
    }
    return views;
  }

  WindowSize scale_;
  int first_;  // The first spatial axis.
};

}  // namespace

void RegisterUpsampleLayer(LayerRegistry& registry) {
  registry.Add("Upsample", [](const LayerConfig& config) -> std::unique_ptr<Layer> {
    config.RequireBottoms(1, 2);
    if (config.bottoms() == 2) return MakeUnpooling(config);
    return std::make_unique<UpsampleLayer>(config);
  });
}

}  // namespace crema
