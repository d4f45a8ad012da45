#include "graph/fusion/chain_layer.h"
#include "graph/layer_registry.h"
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

  // With more axes, the top's second is not its outputs, so a step for each channel cannot follow.
  Traits traits(std::span<const Shape> bottoms) const override {
    Traits traits = ChainLayer::traits(bottoms);
    if (bottoms[0].Axis(settings_.axis()) != 1) traits.role = {};
    return traits;
  }

 private:
  Role role() const override {
    const auto geometry = [this](const Tensor& x) {
      const int axis = x.shape.Axis(settings_.axis());
      return Dense{x.shape.count(0, axis), x.shape.count(axis), outputs_, x.dtype,
                   settings_.transpose()};
    };
    return role::Multiply{geometry, settings_.bias_term()};
  }

  proto::InnerProductParameter settings_;
  Filler weight_filler_, bias_filler_;
  int64_t outputs_;
};

}  // namespace

void RegisterInnerProductLayer(LayerRegistry& registry) {
  registry.Add<InnerProductLayer>("InnerProduct");
}

}  // namespace crema
