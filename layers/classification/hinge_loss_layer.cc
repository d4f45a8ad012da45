#include "graph/layer_registry.h"
#include "layers/classification/classification_loss.h"
#include "layers/classification/hinge_loss_kernel.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

using Settings = proto::HingeLossParameter;

// loss = Σ max(0, 1 - s·x) / samples, with s = 1 at the label and -1 elsewhere. L2 squares each.
class HingeLossLayer final : public ClassificationLoss {
 public:
  explicit HingeLossLayer(const LayerConfig& config)
      : ClassificationLoss(config), squared_(config.Get<Settings>().norm() == Settings::L2) {}

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      Total(f, HingeLoss<T>{Scores<T>(f), squared_}, f.bottoms[0].count(), Rows(f).outer);
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      WriteGradient(f, HingeLoss<T>{Scores<T>(f), squared_});
    });
  }

 private:
  bool squared_;
};

}  // namespace

void RegisterHingeLossLayer(LayerRegistry& registry) { registry.Add<HingeLossLayer>("HingeLoss"); }

}  // namespace crema
