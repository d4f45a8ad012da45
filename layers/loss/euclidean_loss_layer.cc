#include "layers/loss/euclidean_loss_kernel.h"
#include "layers/loss/loss_layer.h"

namespace crema {
namespace {

// loss = Σ (a - b)² / (2·samples)
class EuclideanLossLayer final : public LossLayer {
 public:
  explicit EuclideanLossLayer(const LayerConfig& config) : LossLayer(/*differentiable_bottoms=*/2) {
    config.RequireBottoms(2, 2);
    config.RequireTops(0, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    RequireMatchingSamples(bottoms[0], bottoms[1]);
    return {{Shape()}};
  }

  void Forward(const Frame& f) const override {
    const Tensor &a = f.bottoms[0], &b = f.bottoms[1];
    VisitReal(a.dtype, [&]<class T>() {
      Total(f, EuclideanLoss<T>{a.as<T>(), b.as<T>()}, a.count(), a.shape[0]);
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      for (const int i : {0, 1}) {
        WriteGradient(f, EuclideanLoss<T>{f.bottoms[i].as<T>(), f.bottoms[1 - i].as<T>()}, i);
      }
    });
  }
};

}  // namespace

void RegisterEuclideanLossLayer(LayerRegistry& registry) {
  registry.Add<EuclideanLossLayer>("EuclideanLoss");
}

}  // namespace crema
