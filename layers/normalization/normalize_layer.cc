#include <glog/logging.h>

#include "core/origin.h"
#include "graph/fillers/filler_kernel.h"
#include "graph/layer_registry.h"
#include "layers/faces/unit_norm.h"
#include "layers/normalization/normalize_kernel.h"
#include "ops/channels.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

// y = scale·x / sqrt(Σ x² + eps), over each whole sample, or over the channels of each pixel.
//
// The learned scale is SSD's. Other forks' layer of this name has no settings and no weights.
class NormalizeLayer final : public SimpleLayer {
 public:
  explicit NormalizeLayer(const LayerConfig& config)
      : name_(config.name()), settings_(config.Get<proto::NormalizeParameter>()) {
    config.RequireOneToOne();
    RequireField(settings_.eps() >= 0, "eps", "must not be negative, but is ", settings_.eps());
    if (settings_.has_scale_filler()) filler_ = Filler(settings_.scale_filler(), "scale_filler");
    const proto::LayerParameter& layer = config.message();
    has_weights_ = layer.has_norm_param() || !layer.param().empty() || !layer.blobs().empty();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() > 1, "the bottom needs a channel axis, but is ", x);
    if (!has_weights_ && x.count(2) > 1) {
      LOG_FIRST_N(WARNING, 1)
          << LayerSubject(name_)
          << "has no settings, so it normalizes each whole sample, as in "
             "TSN's fork; for each pixel, as in caffe-windows, add normalize_param {}";
    }
    if (!has_weights_) return {{x}};
    return {{x}, {{settings_.channel_shared() ? Shape() : Shape{x[1]}, filler_}}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kReal, Reads::kNone, Reads::kNone};
  }

  bool takes_stored_factor() const override { return !has_weights_; }

  std::vector<Workspace> Workspaces(const Frame& f) const override {
    const Tensor& x = f.bottoms[0];
    std::vector<Workspace> workspaces = {{{RowsOf(x).rows()}, x.dtype}, {{}, x.dtype}};
    if (f.backward) workspaces.push_back(Workspace::Like(x));
    return workspaces;
  }

  void Forward(const Frame& f) const override {
    const Tensor& unit = f.backward ? f.workspaces[kUnit] : f.tops[0];
    const AxisRows rows = RowsOf(unit);
    VisitReal(unit.dtype, [&]<class T>() {
      if (!has_weights_)
        ForEach(f.device, 1, FillConstant<T>{T(f.factor), nullptr, f.workspaces[kFactor].as<T>()});
      ForEachRow(f.device, rows.rows(), rows.length,
                 ToUnitLength<T>{rows, settings_.eps(), f.bottoms[0].as<T>(), unit.as<T>(),
                                 f.workspaces[kGains].as<T>()});
    });
    Scale(f.device, ChannelsOf(unit, settings_.channel_shared()), f.tops[0], ScaleOf(f), unit);
  }

  void Backward(const Frame& f) const override {
    const Tensor &dy = f.top_diffs[0], &unit = f.workspaces[kUnit];
    const Channels channels = ChannelsOf(dy, settings_.channel_shared());
    if (has_weights_) SumScaleGradient(f.device, channels, f.weight_diff(0), dy, unit);
    if (!f.bottom_diffs[0]) return;
    void* dunit = f.device.Scratch(dy.bytes());
    Scale(f.device, channels, {dunit}, ScaleOf(f), dy);
    const AxisRows rows = RowsOf(dy);
    VisitReal(dy.dtype, [&]<class T>() {
      ForEachRow(f.device, rows.rows(), rows.length,
                 UnitLengthGradient<T>{rows, unit.as<T>(), static_cast<T*>(dunit),
                                       f.workspaces[kGains].as<T>(), f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  enum { kGains, kFactor, kUnit };

  AxisRows RowsOf(const Tensor& x) const {
    const FeatureMaps maps = x.maps();
    if (settings_.across_spatial()) return {maps.batch, maps.channels * maps.positions, 1};
    if (maps.layout == Layout::kNchw) return {maps.batch, maps.channels, maps.positions};
    return {maps.pixels(), maps.channels, 1};
  }
  const void* ScaleOf(const Frame& f) const {
    return (has_weights_ ? f.weights[0] : f.workspaces[kFactor]).data;
  }

  std::string name_;
  proto::NormalizeParameter settings_;
  Filler filler_{1};
  bool has_weights_;
};

std::unique_ptr<Layer> MakeNormalize(const LayerConfig& config) {
  const proto::LayerParameter& layer = config.message();
  RequireField(!layer.has_normalize_param() || !layer.has_norm_param(), "normalize_param",
               "is of caffe-windows's layer, and cannot stand beside SSD's norm_param");
  if (layer.has_normalize_param() || (config.tops() == 2 && !layer.has_norm_param()))
    return MakeUnitNormLayer(config);
  return std::make_unique<NormalizeLayer>(config);
}

}  // namespace

void RegisterNormalizeLayer(LayerRegistry& registry) { registry.Add("Normalize", MakeNormalize); }

}  // namespace crema
