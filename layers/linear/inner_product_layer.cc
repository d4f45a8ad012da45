#include "graph/fusion/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/faces/unit_weights.h"
#include "ops/channels.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// y = x·Wᵀ + bias, where a row of x is `axis` and all later axes, and W is (outputs, inputs).
class InnerProductLayer final : public ChainLayer {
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

  // Unless `axis` is 1, the outputs are not the top's channel axis, so no per-channel epilogue can
  // be fused.
  Traits traits(std::span<const Shape> bottoms) const override {
    Traits traits = ChainLayer::traits(bottoms);
    if (bottoms[0].Axis(settings_.axis()) != 1) traits.role = {};
    return traits;
  }

  Dense Geometry(const Tensor& x) const {
    const int axis = x.shape.Axis(settings_.axis());
    return {x.shape.count(0, axis), x.shape.count(axis), outputs_, x.dtype, settings_.transpose()};
  }

 private:
  Role role() const override {
    return role::Multiply{[this](const Tensor& x) { return Geometry(x); }, settings_.bias_term()};
  }

  proto::InnerProductParameter settings_;
  Filler weight_filler_, bias_filler_;
  int64_t outputs_;
};

// An InnerProduct in which each output's weights are kept at length 1.
class NormalizedProductLayer final : public SimpleLayer {
 public:
  explicit NormalizedProductLayer(const LayerConfig& config) : plain_(config) {}

  Signature Infer(std::span<const Shape> bottoms) const override { return plain_.Infer(bottoms); }
  Traits traits(std::span<const Shape>) const override {
    return {.backward_tops = Reads::kNone, .rescales_weights = true};
  }
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    return {UnitWeightsWorkspace(f)};
  }

  void Forward(const Frame& f) const override {
    const Dense dense = plain_.Geometry(f.bottoms[0]);
    RescaleWeights(f, dense, 1e-6f);
    dense.Forward(f.device, f.bottoms[0].data, UnitWeights(f), f.tops[0]);
    if (f.weights.size() == 2)
      AddBias(f.device, {dense.output()}, f.tops[0], f.weights[1].data, f.tops[0]);
  }

  void Backward(const Frame& f) const override {
    const Dense dense = plain_.Geometry(f.bottoms[0]);
    const Tensor& dy = f.top_diffs[0];
    dense.BackwardWeights(f.device, f.bottoms[0].data, dy.data, f.weight_diff(0));
    if (f.weights.size() == 2) SumBiasGradient(f.device, {dense.output()}, f.weight_diff(1), dy);
    dense.BackwardData(f.device, dy.data, UnitWeights(f), f.bottom_diffs[0]);
  }

 private:
  InnerProductLayer plain_;
};

std::unique_ptr<Layer> MakeInnerProduct(const LayerConfig& config) {
  if (config.Get<proto::InnerProductParameter>().normalize())
    return std::make_unique<NormalizedProductLayer>(config);
  return std::make_unique<InnerProductLayer>(config);
}

}  // namespace

void RegisterInnerProductLayer(LayerRegistry& registry) {
  registry.Add("InnerProduct", MakeInnerProduct);
}

}  // namespace crema
