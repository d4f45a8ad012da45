#include "graph/layer_registry.h"
#include "layers/classification/softmax_loss_base.h"
#include "layers/classification/weighted_softmax.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// loss = -Σ log softmax(x)[label] / divisor
class SoftmaxLossLayer final : public SoftmaxLossBase {
 public:
  explicit SoftmaxLossLayer(const LayerConfig& config)
      : SoftmaxLossBase(config, config.Get<proto::SoftmaxParameter>().axis()) {
    config.RequireBottoms(2, 2);
  }

  std::optional<Judging> judging() const override {
    return Judging{axis(), rule().ignores ? std::optional(rule().ignored) : std::nullopt};
  }

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() { SoftmaxAndTotal<SoftmaxLoss, T>(f); });
  }

  void Backward(const Frame& f) const override { BackwardWithGains(f, nullptr); }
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
