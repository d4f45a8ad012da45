// InnerProduct with its epilogue. Backward supports only an epilogue that is empty or one
// activation. With an activation, it overwrites the top's diff.
#include "backend/convert.h"
#include "graph/fusion/chain.h"
#include "graph/fusion/stage_list.h"
#include "ops/channels.h"

namespace crema {
namespace {

class ProductChain final : public Operation {
 public:
  ProductChain(const Chain& chain, const Frame& f)
      : has_bias_(chain.head->as<role::Multiply>()->bias),
        activation_(chain.activation()),
        epilogue_(StageList::EpilogueOf(chain, has_bias_)),
        dense_(chain.head->as<role::Multiply>()->geometry(f.bottoms[0])) {}

  void Forward(const Frame& f) override {
    const Tensor& y = f.tops[0];
    dense_.Forward(f.device, f.bottoms[0].data, Weights(f), y, f.CachedIfFixed(0, "forward"));
    ApplyStages(f.device, epilogue_.Bind(f, dense_.outputs),
                PointwiseOperands::InPlace(y.dtype, dense_.output(), y.data));
  }

  void Backward(const Frame& f) override {
    const Tensor& dy = f.top_diffs[0];
    if (activation_) TakeSlope(f.device, *activation_, f.tops[0], dy.data);
    dense_.BackwardWeights(f.device, f.bottoms[0].data, dy.data, f.weight_diff(0));
    if (has_bias_) SumBiasGradient(f.device, {dense_.output()}, f.weight_diff(1), dy);
    dense_.BackwardData(f.device, dy.data, Weights(f), f.bottom_diffs[0],
                        f.CachedIfFixed(0, "backward"));
  }

  int64_t multiply_adds() const override { return dense_.multiply_adds(); }

 private:
  const void* Weights(const Frame& f) const {
    return WeightsAs(f.device, f.weights[0], dense_.dtype, f.weights_version, *f.cache);
  }

  bool has_bias_;
  const Activation* activation_;  // The epilogue keeps it alive.
  StageList epilogue_;
  Dense dense_;
};

}  // namespace

std::unique_ptr<Operation> PrepareProductChain(const Chain& chain, const Frame& frame) {
  return std::make_unique<ProductChain>(chain, frame);
}

}  // namespace crema
