#include "graph/layer_registry.h"
#include "layers/classification/softmax_loss_base.h"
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

}  // namespace

void RegisterSoftmaxLossLayer(LayerRegistry& registry) {
  registry.Add<SoftmaxLossLayer>("SoftmaxWithLoss");
}

}  // namespace crema
