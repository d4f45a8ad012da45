#include "graph/chain_kernel.h"
#include "layers/activation/activation_layer.h"
#include "layers/activation/relu_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

// y = x above zero, and negative_slope·x below.
class ReluLayer final : public MapLayer {
 public:
  explicit ReluLayer(const LayerConfig& config)
      : MapLayer(config), slope_(config.Get<proto::ReLUParameter>().negative_slope()) {}

  Traits traits(std::span<const Shape>) const override {
    if (!keeps_sign()) return MapTraits(Reads::kAll, Reads::kNone);
    Traits traits = MapTraits(Reads::kNone, Reads::kAll);
    traits.role = role::Rectify{slope_};
    return traits;
  }

  void Forward(const Frame& f) override { Map(f.device, Relu{slope_}, f.tops[0], f.bottoms[0]); }

  void Backward(const Frame& f) override {
    Map(f.device, ReluGradient{slope_}, f.bottom_diffs[0], f.top_diffs[0],
        keeps_sign() ? f.tops[0] : f.bottoms[0]);
  }

 private:
  // Then Backward can read the top, which the next layer usually keeps anyway.
  bool keeps_sign() const { return slope_ >= 0; }

  float slope_;
};

}  // namespace

void RegisterReluLayer(LayerRegistry& registry) { registry.Add<ReluLayer>("ReLU"); }

}  // namespace crema
