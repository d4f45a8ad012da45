#include "backend/convert.h"
#include "graph/layer_registry.h"
#include "layers/linear/dense.h"
#include "ops/channels.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// y = x·Wᵀ + bias, where a row of x is `axis` and all later axes, and W is (outputs, inputs).
class InnerProductLayer final : public Layer {
 public:
  explicit InnerProductLayer(const LayerConfig& config)
      : settings_(config.Get<proto::InnerProductParameter>()),
        weight_filler_(settings_.weight_filler(), "weight_filler"),
        bias_filler_(settings_.bias_filler(), "bias_filler"),
        outputs_(settings_.num_output()) {
    config.RequireOneToOne();
    RequireField(outputs_ > 0, "num_output", "must be positive");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const int axis = x.Axis(settings_.axis());
    const int64_t inputs = x.count(axis);
    const Shape matrix = settings_.transpose() ? Shape{inputs, outputs_} : Shape{outputs_, inputs};
    Signature signature{{x.Slice(0, axis).Append(outputs_)}, {{matrix, weight_filler_}}};
    if (settings_.bias_term()) signature.weights.push_back({{outputs_}, bias_filler_});
    signature.multiply_adds = x.count() * outputs_;
    return signature;
  }

  Traits traits(std::span<const Shape>) const override {
    return {.types = Types::kNarrow, .backward_tops = Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    const int64_t rows = f.tops[0].count() / outputs_;
    dense_ = {rows, f.bottoms[0].count() / rows, outputs_, f.tops[0].dtype, settings_.transpose()};
  }

  void Forward(const Frame& f) override {
    const Tensor& y = f.tops[0];
    dense_.Forward(f.device, f.bottoms[0].data, Weights(f), y);
    if (settings_.bias_term()) AddBias(f.device, {dense_.output()}, y, f.weights[1].data, y);
  }

  void Backward(const Frame& f) override {
    const Tensor& dy = f.top_diffs[0];
    dense_.BackwardWeights(f.device, f.bottoms[0].data, dy.data, f.weight_diff(0));
    if (settings_.bias_term()) SumBiasGradient(f.device, {dense_.output()}, f.weight_diff(1), dy);
    dense_.BackwardData(f.device, dy.data, Weights(f), f.bottom_diffs[0]);
  }

  int64_t multiply_adds() const override { return dense_.multiply_adds(); }

 private:
  const void* Weights(const Frame& f) {
    return WeightsAs(f.device, f.weights[0], dense_.dtype, f.weights_version, cache_);
  }

  proto::InnerProductParameter settings_;
  Filler weight_filler_, bias_filler_;
  int64_t outputs_;
  Dense dense_{};
  WeightCache cache_;
};

}  // namespace

void RegisterInnerProductLayer(LayerRegistry& registry) {
  registry.Add<InnerProductLayer>("InnerProduct");
}

}  // namespace crema
