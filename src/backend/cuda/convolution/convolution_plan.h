#pragma once

#include <cstddef>
#include <string>

#include "backend/convolution.h"

namespace crema::cuda {

enum class ConvolutionProduct { kForward, kData, kFilter };

// One product of a channels-last convolution. The filter and its gradient are of the activations'
// type, and are channels-last too: (out_channels, taps, in_channels).
struct ConvolutionProblem {
  // With no bias, residual or rectifier.
  static ConvolutionProblem Bare(ConvolutionSpec spec, ConvolutionProduct product,
                                 bool accumulate = false) {
    spec.bias = spec.residual = false;
    spec.relu_slope.reset();
    return {spec, product, accumulate};
  }

  ConvolutionSpec spec;  // Its bias, residual and rectifier are the forward epilogue.
  ConvolutionProduct product;
  bool accumulate = false;

  int64_t filter_count() const { return spec.out_channels * spec.fan_in(); }
  size_t result_bytes() const;
  bool has_epilogue() const { return spec.bias || spec.residual || spec.relu_slope; }
  // A smaller problem takes microseconds, so timing or compiling plans for it would cost more than
  // it could ever save. Detectors meet new shapes of that size at every call.
  bool is_worth_tuning() const { return spec.output().count() * spec.fan_in() >= 1 << 24; }
  // It tells problems apart, and names them in the log.
  std::string key() const;
};

// A gradient stands in the place of what it is the gradient of.
struct ConvolutionOperands {
  const void *x, *filter, *y;
  const void* bias = nullptr;
  const void* residual = nullptr;

  const void*& result(ConvolutionProduct product) {
    return product == ConvolutionProduct::kForward ? y
           : product == ConvolutionProduct::kData  ? x
                                                   : filter;
  }
};

// One way to solve a problem.
class ConvolutionPlan {
 public:
  virtual ~ConvolutionPlan() = default;
  virtual std::string name() const = 0;
  virtual size_t workspace_bytes() const = 0;
  // If so, the bias must be aligned and of the activations' type. If not, it is of the Real type.
  virtual bool fuses_epilogue() const { return false; }
  virtual void Run(const ConvolutionOperands& operands, void* workspace) const = 0;
};

}  // namespace crema::cuda
