#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/normalization/mvn_kernel.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// y = (x - mean) / (deviation + eps), over each channel of each sample, or over each whole sample.
// As in Caffe, the top has at least four axes.
class MvnLayer final : public SimpleLayer {
 public:
  explicit MvnLayer(const LayerConfig& config)
      : settings_(config.Get<proto::MVNParameter>()),
        outer_axes_(settings_.across_channels() ? 1 : 2) {
    config.RequireOneToOne();
    RequireField(settings_.eps() >= 0, "eps", "must not be negative, but is ", settings_.eps());
  }

  Purpose purpose() const override { return Purpose::kShiftsOrScales; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Shape y = bottoms[0];
    while (y.num_axes() < 4) y = y.Append(1);
    return {{y}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_bottoms = Reads::kNone};
  }

  // The workspace keeps each row's gain, 1 / (deviation + eps), for Backward.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    return {{f.tops[0].shape.Slice(0, outer_axes_), f.tops[0].dtype}};
  }

  void Forward(const Frame& f) const override {
    const Tensor& gains = f.workspaces[0];
    const int64_t length = f.tops[0].shape.count(outer_axes_);
    VisitReal(gains.dtype, [&]<class T>() {
      ForEachRow(f.device, gains.count(), length,
                 MvnForward<T>{length, settings_.normalize_variance(), settings_.eps(),
                               f.bottoms[0].as<T>(), f.tops[0].as<T>(), gains.as<T>()});
    });
  }

  void Backward(const Frame& f) const override {
    const Tensor& gains = f.workspaces[0];
    const int64_t length = f.tops[0].shape.count(outer_axes_);
    VisitReal(gains.dtype, [&]<class T>() {
      ForEachRow(f.device, gains.count(), length,
                 MvnBackward<T>{length, settings_.normalize_variance(), f.tops[0].as<T>(),
                                f.top_diffs[0].as<T>(), gains.as<T>(), f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  proto::MVNParameter settings_;
  int outer_axes_;
};

}  // namespace

void RegisterMvnLayer(LayerRegistry& registry) { registry.Add<MvnLayer>("MVN"); }

}  // namespace crema
