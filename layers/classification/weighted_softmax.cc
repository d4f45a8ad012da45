#include "layers/classification/weighted_softmax.h"

#include "backend/weight_cache.h"
#include "layers/classification/softmax_loss_base.h"
#include "layers/classification/weighted_softmax_kernel.h"

namespace crema {
namespace {

class WeightedSoftmaxLayer final : public SoftmaxLossBase {
 public:
  WeightedSoftmaxLayer(const LayerConfig& config, int axis, float alpha, float gamma)
      : SoftmaxLossBase(config, axis, /*most_tops=*/3),
        alpha_(alpha),
        gamma_(gamma),
        shows_terms_(config.tops() == 3) {
    config.RequireBottoms(2, 2);
    const auto& settings = config.Get<proto::LossParameter>();
    RequireField(settings.label_smoothing() == 0, "label_smoothing",
                 "is not implemented for a loss with class weights or a third top");
    if (!settings.weight_by_label_freqs()) return;
    RequireField(!settings.class_weighting().empty(), "weight_by_label_freqs",
                 "needs a class_weighting for each class");
    for (const float weight : settings.class_weighting())
      weights_.push_back(FieldInRange("class_weighting", weight, 0, FLT_MAX));
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Require(bottoms.size() == 2,
            "its labels are of images that mixup_alpha mixes, which is not implemented for "
            "FocalLoss, class weights or a third top");
    Signature signature = SoftmaxLossBase::Infer(bottoms);
    const int64_t classes = bottoms[0][bottoms[0].Axis(axis())];
    RequireField(weights_.empty() || std::ssize(weights_) == classes, "class_weighting",
                 "is given ", weights_.size(), " times, but there are ", classes, " classes");
    if (shows_terms_) signature.tops.push_back(bottoms[1]);
    return signature;
  }

  std::optional<Judging> judging() const override {
    return Judging{axis(), rule().ignores ? std::optional(rule().ignored) : std::nullopt};
  }

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      SoftmaxAndTotal<WeightedSoftmaxLoss, T>(f, alpha_, gamma_, Weights(f));
      if (shows_terms_)
        ForEach(f.device, f.tops[2].count(), ShowSoftmaxTerms<T>{Term<T>(f), f.tops[2].as<T>()});
    });
  }

  void Backward(const Frame& f) const override {
    const AxisRows rows = Rows(f);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows.rows(), rows.length,
                 WeightedSoftmaxBackward<T>{Term<T>(f), Factor<T>(f), f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  template <class T>
  WeightedSoftmaxLoss<T> Term(const Frame& f) const {
    return {Probabilities<T>(f), alpha_, gamma_, Weights(f)};
  }

  const float* Weights(const Frame& f) const {
    if (weights_.empty()) return nullptr;
    const size_t bytes = weights_.size() * sizeof(float);
    return static_cast<const float*>(
        f.cache->Get(f.device, "class weights", bytes, f.weights_version,
                     [&](void* copy) { f.device.Upload(copy, weights_.data(), bytes); }));
  }

  float alpha_, gamma_;
  bool shows_terms_;
  std::vector<float> weights_;
};

}  // namespace

std::unique_ptr<Layer> MakeWeightedSoftmaxLoss(const LayerConfig& config, int axis, float alpha,
                                               float gamma) {
  return std::make_unique<WeightedSoftmaxLayer>(config, axis, alpha, gamma);
}

}  // namespace crema
