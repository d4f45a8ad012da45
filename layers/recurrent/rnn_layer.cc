#include "layers/activation/tanh_kernel.h"
#include "layers/recurrent/recurrence.h"
#include "ops/channels.h"

namespace crema {
namespace {

// h = tanh(gates), and the top is tanh(W_out·h + bias_out). Those are the last two blobs.
class RnnLayer final : public RecurrentLayer {
 public:
  explicit RnnLayer(const LayerConfig& config)
      : RecurrentLayer(config, /*gates=*/1, /*states=*/1) {}

  Signature Infer(std::span<const Shape> bottoms) const override {
    Signature signature = RecurrentLayer::Infer(bottoms);
    signature.weights.push_back({{size(), size()}, weight_filler()});
    signature.weights.push_back({{size()}, bias_filler()});
    return signature;
  }

  void Prepare(const Frame& f) override {
    RecurrentLayer::Prepare(f);
    output_ = {f.tops[0].count() / size(), size(), size(), f.tops[0].dtype};
    if (f.backward) dsum_.Resize(f.device, f.tops[0]);
  }

 private:
  void Step(const Frame& f, int64_t t, const Tensor& gates) override {
    Map(f.device, HyperbolicTangent{}, Steps(hidden(), t), gates);
  }

  void StepBack(const Frame& f, int64_t t, const Tensor& /*gates*/, const Tensor& dh,
                const Tensor& dgates) override {
    Map(f.device, GradientOf<HyperbolicTangent>{}, dgates, dh, Steps(hidden(), t));
  }

  void Output(const Frame& f) override {
    const Tensor& y = f.tops[0];
    output_.Forward(f.device, hidden().data, f.weights[f.weights.size() - 2].data, y);
    AddBias(f.device, {output_.output()}, y, f.weights.back().data, y);
    Map(f.device, HyperbolicTangent{}, y, y);
  }

  void OutputBack(const Frame& f, const Tensor& dhidden) override {
    const size_t matrix = f.weights.size() - 2;
    Map(f.device, GradientOf<HyperbolicTangent>{}, dsum_, f.top_diffs[0], f.tops[0]);
    output_.BackwardWeights(f.device, hidden().data, dsum_.data, f.weight_diff(matrix));
    SumBiasGradient(f.device, {output_.output()}, f.weight_diff(matrix + 1), dsum_);
    output_.BackwardData(f.device, dsum_.data, f.weights[matrix].data, dhidden);
  }

  Dense output_{};
  Spare dsum_;  // The gradient inside the top's tanh.
};

}  // namespace

void RegisterRnnLayer(LayerRegistry& registry) { registry.Add<RnnLayer>("RNN"); }

}  // namespace crema
