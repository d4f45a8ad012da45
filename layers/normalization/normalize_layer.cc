#include "graph/layer_registry.h"
#include "layers/normalization/normalize_kernel.h"
#include "layers/spare.h"
#include "ops/channels.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

// y = scale·x / sqrt(Σ x² + eps), over each whole sample, or over the channels of each pixel.
//
// The learned scale is SSD's. Other forks' layer of this name has no settings and no weights.
class NormalizeLayer final : public Layer {
 public:
  explicit NormalizeLayer(const LayerConfig& config)
      : settings_(config.Get<proto::NormalizeParameter>()) {
    config.RequireOneToOne();
    RequireField(settings_.eps() >= 0, "eps", "must not be negative, but is ", settings_.eps());
    if (settings_.has_scale_filler()) filler_ = Filler(settings_.scale_filler(), "scale_filler");
    const proto::LayerParameter& layer = config.message();
    if (!layer.has_norm_param() && layer.param().empty() && layer.blobs().empty())
      stored_factor = std::make_shared<std::optional<double>>();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() > 1, "the bottom needs a channel axis, but is ", x);
    if (stored_factor) return {{x}};
    return {{x}, {{settings_.channel_shared() ? Shape() : Shape{x[1]}, filler_}}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kReal, Reads::kNone, Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    const Tensor& x = f.bottoms[0];
    const auto [batch, channels, positions, layout] = x.maps();
    rows_ = settings_.across_spatial() ? AxisRows{batch, channels * positions, 1}
            : layout == Layout::kNchw  ? AxisRows{batch, channels, positions}
                                       : AxisRows{batch * positions, channels, 1};
    channels_ = ChannelsOf(x, settings_.channel_shared());
    gains_.Resize(f.device, {nullptr, {rows_.rows()}, x.dtype});
    if (f.backward) unit_.Resize(f.device, x);
    if (stored_factor) factor_.Resize(f.device, {nullptr, {}, x.dtype});
  }

  void Stage(const Frame& f, uint64_t /*run*/) override {
    if (!stored_factor || uploaded_ == stored_factor->value_or(1)) return;
    uploaded_ = stored_factor->value_or(1);
    VisitReal(factor_.dtype, [&]<class T>() {
      const T value = T(*uploaded_);
      f.device.Upload(factor_.data, &value, sizeof value);
    });
  }

  void Forward(const Frame& f) override {
    const Tensor& unit = f.backward ? unit_ : f.tops[0];
    VisitReal(unit.dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 ToUnitLength<T>{rows_, settings_.eps(), f.bottoms[0].as<T>(), unit.as<T>(),
                                 gains_.as<T>()});
    });
    Scale(f.device, channels_, f.tops[0], ScaleOf(f), unit);
  }

  void Backward(const Frame& f) override {
    const Tensor& dy = f.top_diffs[0];
    if (!stored_factor) SumScaleGradient(f.device, channels_, f.weight_diff(0), dy, unit_);
    if (!f.bottom_diffs[0]) return;
    void* dunit = f.device.Scratch(dy.bytes());
    Scale(f.device, channels_, {dunit}, ScaleOf(f), dy);
    VisitReal(dy.dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 UnitLengthGradient<T>{rows_, unit_.as<T>(), static_cast<T*>(dunit), gains_.as<T>(),
                                       f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  const void* ScaleOf(const Frame& f) const {
    return stored_factor ? factor_.data : f.weights[0].data;
  }

  proto::NormalizeParameter settings_;
  Filler filler_{1};
  AxisRows rows_{};
  Channels channels_{};
  Spare unit_, gains_, factor_;
  std::optional<double> uploaded_;  // What `factor_` holds.
};

}  // namespace

void RegisterNormalizeLayer(LayerRegistry& registry) { registry.Add<NormalizeLayer>("Normalize"); }

}  // namespace crema
