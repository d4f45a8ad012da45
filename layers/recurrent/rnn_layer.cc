#include "layers/activation/tanh_kernel.h"
#include "layers/recurrent/recurrence.h"
#include "ops/channels.h"

namespace crema {
namespace {

// h = tanh(gates), and the top is tanh(W_out·h + bias_out). W_out and bias_out are the last two
// weights.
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

  // The last workspace holds the gradient of W_out·h + bias_out.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    std::vector<Workspace> workspaces = RecurrentLayer::Workspaces(f);
    workspaces.push_back(Workspace::Like(f.tops[0], Workspace::kBackward));
    return workspaces;
  }

 private:
  void Step(const Frame& f, int64_t t, const Tensor& gates) const override {
    Map(f.device, HyperbolicTangent{}, Steps(Hidden(f), t), gates);
  }

  void StepBack(const Frame& f, int64_t t, const Tensor& /*gates*/, const Tensor& dh,
                const Tensor& dgates) const override {
    Map(f.device, GradientOf<HyperbolicTangent>{}, dgates, dh, Steps(Hidden(f), t));
  }

  void Output(const Frame& f) const override {
    const Tensor& y = f.tops[0];
    const Dense output = OutputProduct(f);
    output.Forward(f.device, Hidden(f).data, f.weights[f.weights.size() - 2].data, y);
    AddBias(f.device, {output.output()}, y, f.weights.back().data, y);
    Map(f.device, HyperbolicTangent{}, y, y);
  }

  void OutputBack(const Frame& f, const Tensor& dhidden) const override {
    const size_t matrix = f.weights.size() - 2;
    const Dense output = OutputProduct(f);
    const Tensor& dsum = f.workspaces.back();
    Map(f.device, GradientOf<HyperbolicTangent>{}, dsum, f.top_diffs[0], f.tops[0]);
    output.BackwardWeights(f.device, Hidden(f).data, dsum.data, f.weight_diff(matrix));
    SumBiasGradient(f.device, {output.output()}, f.weight_diff(matrix + 1), dsum);
    output.BackwardData(f.device, dsum.data, f.weights[matrix].data, dhidden);
  }

  Dense OutputProduct(const Frame& f) const {
    return {f.tops[0].count() / size(), size(), size(), f.tops[0].dtype};
  }
};

}  // namespace

void RegisterRnnLayer(LayerRegistry& registry) { registry.Add<RnnLayer>("RNN"); }

}  // namespace crema
