#include "graph/layer_registry.h"
#include "layers/channels.h"
#include "layers/normalization/normalize_kernel.h"
#include "layers/spare.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// y = scale·x / sqrt(Σ x² + eps), over each whole sample, or over the channels of each pixel.
class NormalizeLayer final : public Layer {
 public:
  explicit NormalizeLayer(const LayerConfig& config)
      : settings_(config.Get<proto::NormalizeParameter>()) {
    config.RequireOneToOne();
    RequireField(settings_.eps() >= 0, "eps", "must not be negative, but is ", settings_.eps());
    if (settings_.has_scale_filler()) filler_ = Filler(settings_.scale_filler(), "scale_filler");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.rank() > 1, "the bottom needs a channel axis, but is ", x);
    return {{x}, {{settings_.channel_shared() ? Shape() : Shape{x[1]}, filler_}}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kReal, Reads::kNone, Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    const Tensor& x = f.bottoms[0];
    const auto [batch, channels, positions, layout] = x.maps();
    rows_ = settings_.across_spatial()  ? AxisRows{batch, channels * positions, 1}
            : layout == Layout::kPlanar ? AxisRows{batch, channels, positions}
                                        : AxisRows{batch * positions, channels, 1};
    channels_ = ChannelsOf(x, settings_.channel_shared());
    gains_.Resize(f.device, {nullptr, {rows_.rows()}, x.dtype});
    if (f.backward) unit_.Resize(f.device, x);
  }

  void Forward(const Frame& f) override {
    const Tensor& unit = f.backward ? unit_ : f.tops[0];
    VisitReal(unit.dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 ToUnitLength<T>{rows_, settings_.eps(), f.bottoms[0].as<T>(), unit.as<T>(),
                                 gains_.as<T>()});
    });
    Scale(f.device, channels_, f.tops[0], f.weights[0].data, unit);
  }

  void Backward(const Frame& f) override {
    const Tensor& dy = f.top_diffs[0];
    SumScaleGradient(f.device, channels_, f.weight_diff(0), dy, unit_);
    if (!f.bottom_diffs[0]) return;
    void* dunit = f.device.Scratch(dy.bytes());
    Scale(f.device, channels_, {dunit}, f.weights[0].data, dy);
    VisitReal(dy.dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 UnitLengthGradient<T>{rows_, unit_.as<T>(), static_cast<T*>(dunit), gains_.as<T>(),
                                       f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  proto::NormalizeParameter settings_;
  Filler filler_{1};
  AxisRows rows_{};
  Channels channels_{};
  Spare unit_, gains_;
};

}  // namespace

void RegisterNormalizeLayer(LayerRegistry& registry) { registry.Add<NormalizeLayer>("Normalize"); }

}  // namespace crema
