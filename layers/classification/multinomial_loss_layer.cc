#include "graph/layer_registry.h"
#include "layers/classification/classification_loss.h"
#include "layers/classification/multinomial_loss_kernel.h"

namespace crema {
namespace {

// loss = -Σ log x[label] / samples, where x holds probabilities.
class MultinomialLossLayer final : public ClassificationLoss {
 public:
  explicit MultinomialLossLayer(const LayerConfig& config) : ClassificationLoss(config) {}

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      Total(f, MultinomialLoss<T>{Scores<T>(f)}, Rows(f).outer, Rows(f).outer);
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype,
              [&]<class T>() { WriteGradient(f, MultinomialLoss<T>{Scores<T>(f)}); });
  }
};

}  // namespace

void RegisterMultinomialLossLayer(LayerRegistry& registry) {
  registry.Add<MultinomialLossLayer>("MultinomialLogisticLoss");
}

}  // namespace crema
