#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/normalization/mvn_kernel.h"
#include "layers/spare.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// y = (x - mean) / (deviation + eps), over each channel of each sample, or over each whole sample.
// As in Caffe, the top has at least four axes.
class MvnLayer final : public Layer {
 public:
  explicit MvnLayer(const LayerConfig& config)
      : settings_(config.Get<proto::MVNParameter>()),
        outer_axes_(settings_.across_channels() ? 1 : 2) {
    config.RequireOneToOne();
    RequireField(settings_.eps() >= 0, "eps", "must not be negative, but is ", settings_.eps());
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Shape y = bottoms[0];
    while (y.num_axes() < 4) y = y.Append(1);
    return {{y}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_bottoms = Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    const Tensor& y = f.tops[0];
    gains_.Resize(f.device, {nullptr, y.shape.Slice(0, outer_axes_), y.dtype});
    length_ = y.shape.count(outer_axes_);
  }

  void Forward(const Frame& f) override {
    VisitReal(gains_.dtype, [&]<class T>() {
      ForEachRow(f.device, gains_.count(), length_,
                 MvnForward<T>{length_, settings_.normalize_variance(), settings_.eps(),
                               f.bottoms[0].as<T>(), f.tops[0].as<T>(), gains_.as<T>()});
    });
  }

  void Backward(const Frame& f) override {
    VisitReal(gains_.dtype, [&]<class T>() {
      ForEachRow(f.device, gains_.count(), length_,
                 MvnBackward<T>{length_, settings_.normalize_variance(), f.tops[0].as<T>(),
                                f.top_diffs[0].as<T>(), gains_.as<T>(), f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  proto::MVNParameter settings_;
  int outer_axes_;
  int64_t length_ = 0;
  Spare gains_;
};

}  // namespace

void RegisterMvnLayer(LayerRegistry& registry) { registry.Add<MvnLayer>("MVN"); }

}  // namespace crema
