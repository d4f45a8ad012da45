// A convolution or a deconvolution, with its prologue and its epilogue. Backward supports only an
// epilogue that is empty or one activation. With an activation, it overwrites the top's diff.
#include <algorithm>

#include "graph/fusion/chain.h"
#include "graph/fusion/stage_list.h"
#include "ops/channels.h"

namespace crema {
namespace {

// A layer with several bottoms computes one top from each, with the same weights.
class ConvolutionChainBase : public Operation {
 public:
  std::string method() const override { return op_->name(); }
  int64_t multiply_adds() const override { return spec_.output().count() * spec_.fan_in(); }

 protected:
  ConvolutionChainBase(const Chain& chain, const Frame& f)
      : has_bias_(chain.head->as<role::Convolve>()->bias),
        activation_(chain.activation()),
        epilogue_(StageList::EpilogueOf(chain, has_bias_)),
        spec_(chain.head->as<role::Convolve>()->geometry(f.bottoms[0])) {
    spec_.keep_ties = f.keep_ties;
    spec_.filter_gradient = f.weight_diffs[0] != nullptr;
  }

  Filter FilterOf(const Frame& f) const { return {f.weights[0].data, f.weights_version, *f.cache}; }
  void* BiasDiff(const Frame& f) const { return has_bias_ ? f.weight_diffs[1] : nullptr; }

  // Backpropagates the top's diff through the activation, in place, and returns that diff.
  const Tensor& TakeGradient(const Frame& f, size_t top) const {
    if (activation_) TakeSlope(f.device, *activation_, f.tops[top], f.top_diffs[top].data);
    return f.top_diffs[top];
  }

  bool has_bias_;
  const Activation* activation_;  // The epilogue keeps it alive.
  StageList epilogue_;
  ConvolutionSpec spec_;
  std::unique_ptr<ConvolutionOp> op_;
};

class ConvolutionChain final : public ConvolutionChainBase {
 public:
  ConvolutionChain(const Chain& chain, const Frame& f)
      : ConvolutionChainBase(chain, f), prologue_(chain.prologue, "prologue") {
    spec_.x_stride = f.bottoms[0].pixel_stride;
    spec_.y_stride = f.tops[0].pixel_stride;
    spec_.has_prologue = !prologue_.empty();
    spec_.data_gradient = std::ranges::any_of(f.bottom_diffs, &Destination::data);
    epilogue_.DescribeFirst(spec_);
    op_ = PrepareConvolution(f.device, spec_);
    sweeps_first_ = spec_.has_prologue && !op_->applies_prologue();
    if (sweeps_first_ && std::exchange(spec_.x_stride, 0) > 0)
      op_ = PrepareConvolution(f.device, spec_);
  }

  std::vector<Workspace> Workspaces(const Frame& f) const override {
    if (!sweeps_first_) return {};
    return {Workspace::Like(f.bottoms[0], Workspace::kForward)};
  }

  void Forward(const Frame& f) override {
    const Stages prologue = prologue_.Bind(f, spec_.in_channels);
    const Stages epilogue = epilogue_.Bind(f, spec_.out_channels);
    if (sweeps_first_) {
      const Tensor &x = f.bottoms[0], &swept = f.workspaces[0];
      ApplyStages(f.device, prologue, {x.dtype, x.maps(), x.data, swept.data, 0});
      return op_->Forward(swept.data, FilterOf(f), {}, epilogue, f.tops[0].data);
    }
    for (size_t i = 0; i < f.tops.size(); ++i)
      op_->Forward(f.bottoms[i].data, FilterOf(f), prologue, epilogue, f.tops[i].data);
  }

  void Backward(const Frame& f) override {
    for (size_t i = 0; i < f.tops.size(); ++i) {
      const void* dy = TakeGradient(f, i).data;
      if (f.bottom_diffs[i]) op_->BackwardData(dy, FilterOf(f), {}, f.bottom_diffs[i]);
      const auto learn = [&] {
        if (BiasDiff(f)) op_->BackwardBias(dy, BiasDiff(f));
        if (spec_.filter_gradient) op_->BackwardFilter(f.bottoms[i].data, dy, f.weight_diffs[0]);
      };
      f.uses_side_stream ? f.device.OnSideStream(std::ref(learn)) : learn();
    }
  }

 private:
  StageList prologue_;
  bool sweeps_first_;  // Whether the prologue runs as a separate sweep, into a workspace.
};

// Forward is the convolution's data gradient, and Backward is the convolution.
class DeconvolutionChain final : public ConvolutionChainBase {
 public:
  DeconvolutionChain(const Chain& chain, const Frame& f) : ConvolutionChainBase(chain, f) {
    spec_.x_stride = f.tops[0].pixel_stride;
    spec_.y_stride = f.bottoms[0].pixel_stride;
    spec_.data_gradient = true;
    op_ = PrepareConvolution(f.device, spec_);
  }

  void Forward(const Frame& f) override {
    const Stages epilogue = epilogue_.Bind(f, spec_.in_channels);
    for (size_t i = 0; i < f.tops.size(); ++i)
      op_->BackwardData(f.bottoms[i].data, FilterOf(f), epilogue, f.tops[i]);
  }

  void Backward(const Frame& f) override {
    for (size_t i = 0; i < f.tops.size(); ++i) {
      const Tensor& dy = TakeGradient(f, i);
      SumBiasGradient(f.device, {spec_.input()}, {BiasDiff(f), true}, dy);
      if (spec_.filter_gradient) op_->BackwardFilter(dy.data, f.bottoms[i].data, f.weight_diffs[0]);
      const Destination dx = f.bottom_diffs[i];
      if (!dx) continue;
      const PointwiseStage add{.addend = dx.data, .addend_stride = dx.pixel_stride};
      op_->Forward(dy.data, FilterOf(f), {}, {&add, dx.accumulate ? 1U : 0U}, dx.data);
    }
  }
};

}  // namespace

std::unique_ptr<Operation> PrepareConvolutionChain(const Chain& chain, const Frame& frame) {
  if (chain.head->as<role::Convolve>()->is_transposed)
    return std::make_unique<DeconvolutionChain>(chain, frame);
  return std::make_unique<ConvolutionChain>(chain, frame);
}

}  // namespace crema
