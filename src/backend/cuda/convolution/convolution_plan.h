#pragma once

#include <cstddef>
#include <string>

#include "backend/convolution.h"

namespace crema::cuda {

// What is computed: the output, the input's gradient or the filter's gradient.
enum class ConvolutionProduct { kForward, kData, kFilter };

// One product of a channels-last convolution. The filter and its gradient are of the activations'
// type, and are channels-last too: (out_channels, taps, in_channels).
struct ConvolutionProblem {
  // Returns the problem without its epilogue: no bias, residual or rectifier.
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
  // A string that identifies the problem, in the cache of chosen plans and in the log.
  std::string key() const;
};

// In a backward product, a gradient takes its value's field: dy is `y`, and the result is dx in `x`
// or dw in `filter`.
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
  // Whether cuDNN applies the epilogue inside the convolution. If so, the bias must be aligned and
  // of the activations' type. Otherwise the bias is of the Real type.
  virtual bool fuses_epilogue() const { return false; }
  virtual void Run(const ConvolutionOperands& operands, void* workspace) const = 0;
};

}  // namespace crema::cuda
