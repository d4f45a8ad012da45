#include "layers/loss/loss_layer.h"
#include "layers/loss/loss_settings.h"
#include "layers/loss/sigmoid_loss_kernel.h"

namespace crema {
namespace {

// The cross-entropy of sigmoid(x) and the targets. By default it is divided by the batch size.
class SigmoidLossLayer final : public LossLayer {
 public:
  explicit SigmoidLossLayer(const LayerConfig& config)
      : LossLayer(/*differentiable_bottoms=*/1),
        settings_(config.Get<proto::LossParameter>(), proto::LossParameter::BATCH_SIZE) {
    config.RequireBottoms(2, 2);
    config.RequireTops(0, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    RequireMatchingSamples(bottoms[0], bottoms[1]);
    return {{Shape()}};
  }

  void Forward(const Frame& f) const override {
    const Tensor& x = f.bottoms[0];
    VisitReal(x.dtype, [&]<class T>() {
      Total(f, Term<T>(f), x.count(), settings_.Divisor(x.shape[0], x.count()));
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() { WriteGradient(f, Term<T>(f)); });
  }

 private:
  template <class T>
  SigmoidLoss<T> Term(const Frame& f) const {
    return {settings_.rule(), f.bottoms[0].as<T>(), f.bottoms[1].as<T>()};
  }

  LossSettings settings_;
};

}  // namespace

void RegisterSigmoidLossLayer(LayerRegistry& registry) {
  registry.Add<SigmoidLossLayer>("SigmoidCrossEntropyLoss");
}

}  // namespace crema
