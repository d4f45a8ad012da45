#include "graph/layer_registry.h"
#include "layers/classification/soft_target_kernel.h"
#include "layers/classification/softmax_loss_base.h"
#include "layers/classification/weighted_softmax.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// loss = -Σ log softmax(x)[label] / divisor
// Label smoothing spreads each target over the classes. So does mixup, whose second labels and
// their shares are the third and fourth bottoms (graph/passes/mixed_labels.h).
class SoftmaxLossLayer final : public SoftmaxLossBase {
 public:
  explicit SoftmaxLossLayer(const LayerConfig& config)
      : SoftmaxLossBase(config, config.Get<proto::SoftmaxParameter>().axis()),
        smoothing_(FieldInRange("label_smoothing",
                                config.Get<proto::LossParameter>().label_smoothing(), 0, 1)) {
    config.RequireBottoms(2, 2);
  }

  std::optional<Judging> judging() const override {
    return Judging{axis(), rule().ignores ? std::optional(rule().ignored) : std::nullopt};
  }

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      if (!HasSoftTargets(f)) return SoftmaxAndTotal<SoftmaxLoss, T>(f);
      const SoftTargetLoss<T> term = SoftTerm<T>(f);
      SoftmaxAndTotal<SoftTargetLoss, T>(f, term.scores, term.others, term.shares, smoothing_);
    });
  }

  void Backward(const Frame& f) const override {
    if (!HasSoftTargets(f)) return BackwardWithGains(f, nullptr);
    const AxisRows rows = Rows(f);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows.rows(), rows.length,
                 SoftTargetBackward<T>{SoftTerm<T>(f), Factor<T>(f), f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  static bool IsMixed(const Frame& f) { return f.bottoms.size() > 2; }
  bool HasSoftTargets(const Frame& f) const { return smoothing_ > 0 || IsMixed(f); }

  template <class T>
  SoftTargetLoss<T> SoftTerm(const Frame& f) const {
    return {Probabilities<T>(f), f.bottoms[0].as<T>(), IsMixed(f) ? f.bottoms[2].as<T>() : nullptr,
            IsMixed(f) ? f.bottoms[3].as<T>() : nullptr, smoothing_};
  }

  float smoothing_;
};

std::unique_ptr<Layer> MakeSoftmaxLoss(const LayerConfig& config) {
  const auto& softmax = config.Get<proto::SoftmaxParameter>();
  const auto& loss = config.Get<proto::LossParameter>();
  RequireField(softmax.normalize_type() == "Softmax", "normalize_type",
               Quoted(softmax.normalize_type()),
               " is from the caffe-windows fork, and crema does not implement it");
  if (!loss.weight_by_label_freqs() && !loss.class_weighting().empty())
    config.Warn("class_weighting", "has no effect without weight_by_label_freqs: true");
  if (loss.weight_by_label_freqs() || config.tops() > 2)
    return MakeWeightedSoftmaxLoss(config, softmax.axis());
  return std::make_unique<SoftmaxLossLayer>(config);
}

}  // namespace

void RegisterSoftmaxLossLayer(LayerRegistry& registry) {
  registry.Add("SoftmaxWithLoss", MakeSoftmaxLoss);
  registry.Add("SoftmaxWithLossOHEM", MakeSoftmaxLoss);
}

}  // namespace crema
