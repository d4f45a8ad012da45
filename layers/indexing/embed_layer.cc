#include "graph/layer_registry.h"
#include "layers/indexing/indexed_rows.h"
#include "ops/channels.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// y = W[x] + bias: each value of x picks a row of W, which is (input_dim, num_output).
class EmbedLayer final : public SimpleLayer {
 public:
  explicit EmbedLayer(const LayerConfig& config) {
    config.RequireOneToOne();
    const auto& settings = config.Get<proto::EmbedParameter>();
    outputs_ = FieldInRange("num_output", settings.num_output(), 1, INT_MAX);
    const int64_t inputs = FieldInRange("input_dim", settings.input_dim(), 1, INT_MAX);
    weights_.push_back({{inputs, outputs_}, Filler(settings.weight_filler(), "weight_filler")});
    if (settings.bias_term()) {
      weights_.push_back({{outputs_}, Filler(settings.bias_filler(), "bias_filler")});
    }
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    return {{bottoms[0].Append(outputs_)}, weights_};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_tops = Reads::kNone, .differentiable_bottoms = 0};
  }

  void Forward(const Frame& f) const override {
    const Tensor& y = f.tops[0];
    GatherRows(f, f.weights[0], f.bottoms[0], y);
    if (has_bias()) AddBias(f.device, Columns(f), y, f.weights[1].data, y);
  }

  void Backward(const Frame& f) const override {
    ScatterRows(f, f.weights[0], f.bottoms[0], f.top_diffs[0], f.weight_diff(0));
    if (has_bias()) SumBiasGradient(f.device, Columns(f), f.weight_diff(1), f.top_diffs[0]);
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadIndex(f.weights[0], fault);
  }

 private:
  bool has_bias() const { return weights_.size() > 1; }
  Channels Columns(const Frame& f) const {
    return {{f.bottoms[0].count(), outputs_, 1, Layout::kChannelsLast}};
  }

  int64_t outputs_;
  std::vector<WeightSpec> weights_;
};

}  // namespace

void RegisterEmbedLayer(LayerRegistry& registry) { registry.Add<EmbedLayer>("Embed"); }

}  // namespace crema
