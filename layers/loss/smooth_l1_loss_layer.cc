#include "layers/loss/loss_layer.h"
#include "layers/loss/smooth_l1_loss_kernel.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// loss = Σ outside·f(inside·(a - b)) / samples, where f(d) is σ²d²/2 for |d| < 1/σ², and else
// |d| - 1/(2σ²). The two weights are optional bottoms.
class SmoothL1LossLayer final : public LossLayer {
 public:
  explicit SmoothL1LossLayer(const LayerConfig& config)
      : LossLayer(/*differentiable_bottoms=*/2),
        sigma_(config.Get<proto::SmoothL1LossParameter>().sigma()) {
    config.RequireBottoms(2, 4);
    config.RequireTops(0, 1);
    RequireField(sigma_ > 0, "sigma", "must be positive, not ", sigma_);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    for (const Shape& other : bottoms) RequireMatchingSamples(bottoms[0], other);
    return {{Shape()}};
  }

  void Forward(const Frame& f) const override {
    const Tensor& a = f.bottoms[0];
    VisitReal(a.dtype, [&]<class T>() { Total(f, TermFrom<T>(f, 0), a.count(), a.shape[0]); });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      for (const int i : {0, 1}) WriteGradient(f, TermFrom<T>(f, i), i);
    });
  }

 private:
  template <class T>
  SmoothL1Loss<T> TermFrom(const Frame& f, int first) const {
    const auto bottom = [&](size_t i) {
      return i < f.bottoms.size() ? f.bottoms[i].as<T>() : nullptr;
    };
    return {bottom(first), bottom(1 - first), bottom(2), bottom(3), T(sigma_) * T(sigma_)};
  }

  float sigma_;
};

}  // namespace

void RegisterSmoothL1LossLayer(LayerRegistry& registry) {
  registry.Add<SmoothL1LossLayer>("SmoothL1Loss");
}

}  // namespace crema
