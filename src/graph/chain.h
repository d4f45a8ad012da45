// The operations behind fusion. A lone Convolution or BatchNorm layer is a chain of one.
#pragma once

#include <memory>
#include <optional>

#include "graph/operation.h"
#include "graph/traits.h"

namespace crema {

// Layers that run as one step. Its weights are theirs, in order. Its bottoms are the first
// layer's, and then the residual.
struct Chain {
  std::optional<role::Convolve> convolve;
  std::optional<role::Normalize> normalize;
  std::optional<role::ScaleChannels> scale;
  bool residual = false;
  std::optional<float> relu_slope;

  Traits traits() const;
  // Whether Backward takes the rectifier's signs from the top. If not, it works them out again.
  bool reads_top() const;
  std::unique_ptr<Operation> MakeOperation() const;

  // The weights of `normalize` and `scale`, and their settings.
  NormalizationWeights normalization_weights(const Frame& frame) const;
  NormalizationSpec normalization_spec() const;
};

// BatchNorm, Scale, Eltwise and ReLU, forward and backward.
class NormalizationChain final : public Operation {
 public:
  explicit NormalizationChain(Chain chain) : chain_(std::move(chain)) {}

  void Prepare(const Frame& frame) override;
  void Forward(const Frame& frame) override;
  void Backward(const Frame& frame) override;
  void Recompute(const Frame& frame) override;
  std::string method() const override { return op_->name(); }

 private:
  Chain chain_;
  std::unique_ptr<NormalizationOp> op_;
};

// A convolution with all of those folded into its weights and its epilogue. Backward is only for
// a chain of the convolution and perhaps a ReLU, in which case it overwrites the top's diff.
class ConvolutionChain final : public Operation {
 public:
  explicit ConvolutionChain(Chain chain) : chain_(std::move(chain)) {}

  void Prepare(const Frame& frame) override;
  void Forward(const Frame& frame) override;
  void Backward(const Frame& frame) override;
  std::string method() const override { return op_->name(); }
  int64_t multiply_adds() const override { return spec_.output().count() * spec_.fan_in(); }

 private:
  bool folds() const { return chain_.normalize || chain_.scale; }
  // A scale for each output channel, and then a bias for each.
  const std::byte* Fold(const Frame& frame, const void* bias);

  Chain chain_;
  ConvolutionSpec spec_;
  WeightCache cache_;
  std::unique_ptr<ConvolutionOp> op_;
};

}  // namespace crema
