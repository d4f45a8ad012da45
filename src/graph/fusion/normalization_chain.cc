// BatchNorm, Scale, a residual add and a rectifier, forward and backward.
#include "graph/fusion/chain.h"
#include "graph/fusion/stage_list.h"

namespace crema {
namespace {

NormalizationSpec SpecOf(const Chain& chain) {
  NormalizationSpec spec;
  AddSettingsOf(*chain.head, spec);
  for (const Link& link : chain.epilogue) spec.residual |= link.addend.has_value();
  if (const Activation* activation = chain.activation()) {
    spec.relu_slope = activation->rectifier->slope;
    spec.ceiling = activation->rectifier->ceiling;
  }
  return spec;
}

class NormalizationChain final : public Operation {
 public:
  NormalizationChain(const Chain& chain, const Frame& f)
      : links_(chain.epilogue), reads_top_(NormalizationReadsTop(chain)), spec_(SpecOf(chain)) {
    links_.insert(links_.begin(), *chain.head);
    spec_.maps = f.bottoms[0].maps();
    if (spec_.maps.positions == 1) spec_.maps.layout = Layout::kChannelsLast;  // The two coincide.
    spec_.dtype = f.bottoms[0].dtype;
    spec_.backward = f.backward;
    spec_.y_stride = f.tops[0].pixel_stride;
    if (spec_.residual) spec_.residual_stride = f.bottoms[1].pixel_stride;
    op_ = chain.traits().spans_ranks && f.ranks.count > 1
              ? PrepareJointNormalization(f.device, spec_, *f.ranks.reducer)
              : PrepareNormalization(f.device, spec_);
  }

  void Forward(const Frame& f) override {
    op_->Forward(f.bottoms[0].data, WeightsOf(f), spec_.residual ? f.bottoms[1].data : nullptr,
                 f.tops[0].data);
  }

  void Recompute(const Frame& f) override {
    op_->Recompute(f.bottoms[0].data, WeightsOf(f), f.tops[0].data);
  }

  void Backward(const Frame& f) override {
    const NormalizationWeights weights = WeightsOf(f);
    NormalizationGradients gradients{f.bottom_diffs[0]};
    if (spec_.residual) gradients.residual = f.bottom_diffs[1];
    // The scale and the bias are the last weights, in that order.
    const size_t last = f.weights.size() - 1;
    if (weights.scale) gradients.scale = f.weight_diffs[weights.bias ? last - 1 : last];
    if (weights.bias) gradients.bias = f.weight_diffs[last];
    op_->Backward(f.bottoms[0].data, reads_top_ ? f.tops[0].data : nullptr, f.top_diffs[0].data,
                  weights, gradients);
  }

  std::string method() const override { return op_->name(); }

 private:
  NormalizationWeights WeightsOf(const Frame& f) const {
    NormalizationWeights weights;
    for (const Link& link : links_) AddWeightsOf(link, f, weights);
    return weights;
  }

  std::vector<Link> links_;
  bool reads_top_;
  NormalizationSpec spec_;
  std::unique_ptr<NormalizationOp> op_;
};

}  // namespace

bool NormalizationReadsTop(const Chain& chain) {
  const NormalizationSpec spec = SpecOf(chain);
  return spec.relu_slope && (spec.residual || spec.engine == Engine::kCudnn);
}

std::unique_ptr<Operation> PrepareNormalizationChain(const Chain& chain, const Frame& frame) {
  return std::make_unique<NormalizationChain>(chain, frame);
}

}  // namespace crema
