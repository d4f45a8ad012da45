#include "layers/loss/loss_layer.h"
#include "layers/loss/loss_settings.h"
#include "layers/loss/smooth_l1_loss_kernel.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

// Whether the layer is R-FCN's and not Fast R-CNN's. R-FCN's fork has its own version under both
// type names, so a SmoothL1Loss is told apart by its bottoms, tops and settings.
bool IsOfRfcn(const LayerConfig& config) {
  const proto::LayerParameter& layer = config.message();
  return layer.type() == "SmoothL1LossOHEM" ||
         (config.bottoms() <= 3 && !layer.has_smooth_l1_loss_param() &&
          (config.tops() == 2 || layer.loss_param().has_normalization()));
}

// loss = Σ outside·f(inside·(a - b)) / divisor, where f(d) is σ²d²/2 for |d| < 1/σ², and else
// |d| - 1/(2σ²). The two weights are optional bottoms. Fast R-CNN divides by the samples. R-FCN
// follows loss_param, and may have a second top with each position's sum over the channels.
class SmoothL1LossLayer final : public LossLayer {
 public:
  explicit SmoothL1LossLayer(const LayerConfig& config)
      : LossLayer(/*differentiable_bottoms=*/2),
        sigma_(config.Get<proto::SmoothL1LossParameter>().sigma()),
        shows_sums_(config.tops() == 2) {
    if (IsOfRfcn(config)) settings_.emplace(config.Get<proto::LossParameter>());
    const proto::LossParameter& loss = config.message().loss_param();
    const bool is_fixed = loss.normalization() == proto::LossParameter::PRE_FIXED;
    RequireField(settings_ || !is_fixed, "normalization",
                 "PRE_FIXED is of R-FCN's layer, which has no sigma and no fourth bottom");
    if (settings_ && config.message().type() == "SmoothL1Loss" && !shows_sums_ && !is_fixed &&
        loss.normalization() != proto::LossParameter::BATCH_SIZE) {
      config.Warn("normalization",
                  "makes this R-FCN's layer, which does not divide by the batch size");
    }
    config.RequireBottoms(2, settings_ ? 3 : 4);
    config.RequireTops(0, settings_ ? 2 : 1);
    RequireField(sigma_ > 0, "sigma", "must be positive, not ", sigma_);
    if (settings_ && settings_->rule().ignores) config.WarnIgnored("ignore_label");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& a = bottoms[0];
    for (const Shape& other : bottoms) RequireMatchingSamples(a, other);
    Require(!settings_ || a.num_axes() > 1, "the bottoms need a channel axis, but are ", a);
    Signature signature{{Shape()}};
    if (!shows_sums_) return signature;
    // The sums have four axes, as in R-FCN, so that they can be added to the classification losses.
    Shape& sums = signature.tops.emplace_back(a.With(1, 1));
    while (sums.num_axes() < 4) sums = sums.Append(1);
    return signature;
  }

  void Forward(const Frame& f) const override {
    const Tensor& a = f.bottoms[0];
    VisitReal(a.dtype, [&]<class T>() {
      Total(f, TermFrom<T>(f, 0), a.count(), Divisor(a.shape));
      if (!shows_sums_) return;
      const AxisRows rows = AxisRows::Along(a.shape, 1);
      ForEach(f.device, rows.rows(), SumSmoothL1Rows<T>{TermFrom<T>(f, 0), rows, f.tops[1].as<T>()},
              rows.length);
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      for (const int i : {0, 1}) WriteGradient(f, TermFrom<T>(f, i), i);
    });
  }

 private:
  double Divisor(const Shape& a) const {
    if (!settings_) return a[0];
    const int64_t positions = AxisRows::Along(a, 1).rows();
    const double divisor = settings_->Divisor(a[0], positions);
    return divisor > 0 ? divisor : positions;
  }

  template <class T>
  SmoothL1Loss<T> TermFrom(const Frame& f, int first) const {
    const auto bottom = [&](size_t i) {
      return i < f.bottoms.size() ? f.bottoms[i].as<T>() : nullptr;
    };
    return {bottom(first), bottom(1 - first), bottom(2), bottom(3), T(sigma_) * T(sigma_)};
  }

  float sigma_;
  bool shows_sums_;
  std::optional<LossSettings> settings_;  // Set only for R-FCN's layer.
};

}  // namespace

void RegisterSmoothL1LossLayer(LayerRegistry& registry) {
  registry.Add<SmoothL1LossLayer>("SmoothL1Loss");
  registry.Add<SmoothL1LossLayer>("SmoothL1LossOHEM");
}

}  // namespace crema
