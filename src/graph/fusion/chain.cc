#include "graph/fusion/chain.h"

#include <algorithm>

#include "graph/fusion/stage_list.h"

namespace crema {
namespace {

// Runs consecutive per-element layers as one sweep over memory. It has no backward run.
class PointwiseChain final : public Operation {
 public:
  explicit PointwiseChain(const Chain& chain) : stages_(chain.epilogue, "epilogue") {}

  void Forward(const Frame& f) override {
    const Tensor &x = f.bottoms[0], &y = f.tops[0];
    ApplyStages(f.device, stages_.Bind(f, x.maps().channels),
                {x.dtype, x.maps(), x.data, y.data, y.pixel_stride});
  }
  std::string method() const override { return "pointwise"; }

 private:
  StageList stages_;
};

bool ScalesChannels(const Link& link) {
  return IsAnyOf<role::Normalize, role::ScaleChannels>(link.role);
}

Traits NormalizationTraits(const Chain& chain) {
  const auto* normalize = chain.head->as<role::Normalize>();
  const bool observes = normalize && normalize->statistics == Statistics::kBatch;
  const bool spans_ranks = observes && normalize->spans_ranks;
  const bool adds =
      std::ranges::any_of(chain.epilogue, [](const Link& l) { return l.addend.has_value(); });
  const bool reads_top = NormalizationReadsTop(chain);
  return {.layouts = Layouts::kChannelsLast,
          .types = Types::kAny,
          .backward_bottoms = Reads::kFirst,
          .backward_tops = reads_top ? Reads::kAll : Reads::kNone,
          .takes_strides = !spans_ranks,
          .updates_weights = observes,
          .spans_ranks = spans_ranks,
          .is_recomputable = !adds && !reads_top};
}

}  // namespace

Chain Chain::Of(const Role& role, bool backward) {
  const auto* normalize = std::get_if<role::Normalize>(&role);
  const bool trains = backward || (normalize && normalize->statistics == Statistics::kBatch);
  Chain chain;
  if (IsAnyOf<role::Convolve, role::Multiply>(role) || trains) {
    chain.head = {role};
  } else {
    chain.epilogue.push_back({role});
  }
  return chain;
}

const Activation* Chain::activation() const {
  const auto* last = epilogue.empty() ? nullptr : epilogue.back().as<role::Activate>();
  return last ? last->activation.get() : nullptr;
}

Traits Chain::traits() const {
  if (normalizes()) return NormalizationTraits(*this);
  Traits traits{.layouts = Layouts::kChannelsLast,
                .types = head ? Types::kNarrow : Types::kAny,
                .backward_tops = activation() ? Reads::kAll : Reads::kNone,
                .takes_strides = true};
  const auto* convolve = head ? head->as<role::Convolve>() : nullptr;
  if (!head && std::ranges::none_of(epilogue, ScalesChannels)) traits.layouts = Layouts::kAny;
  if (head && !convolve) {
    traits.layouts = Layouts::kNchw;
    traits.takes_strides = false;
  }
  const bool is_convolution = convolve && !convolve->is_transposed;
  traits.uses_side_stream = is_convolution;
  if (const StageList stages(epilogue, ""); (is_convolution || !head) && !stages.first_has_gate())
    traits.overwrites = stages.first_addend();
  return traits;
}

std::unique_ptr<Operation> Chain::Prepare(const Frame& frame) const {
  if (!head) return std::make_unique<PointwiseChain>(*this);
  if (normalizes()) return PrepareNormalizationChain(*this, frame);
  return head->as<role::Convolve>() ? PrepareConvolutionChain(*this, frame)
                                    : PrepareProductChain(*this, frame);
}

}  // namespace crema
