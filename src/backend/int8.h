// Int8 inference on the CPU. Operands are channels-last. Each may be bytes or float32, so no
// conversion is needed between an int8 step and a float32 step.
//
// Weights are rounded to integers in [-127, 127], with a scale for each output channel. Products
// are summed exactly. The epilogue then works in float, and its result is rounded once.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "backend/convolution.h"
#include "backend/pooling.h"
#include "core/quantization.h"

namespace crema {

// Kernels may read this far past the last value of an operand that is stored as bytes.
inline constexpr int kByteOperandSlack = 64;

// How each operand of an int8 operation is stored: as quantized bytes, or as float32.
struct Int8Codings {
  Coding x, y;
  Coding addend;  // The first stage's addend. Later addends, and gates, are float32.
};

struct Int8ConvolutionSpec {
  ConvolutionSpec geometry;
  bool is_transposed = false;     // A deconvolution: x and y are the geometry's output and input.
  bool has_outputs_last = false;  // The filter is (inputs, outputs), as an InnerProduct's may be.
  Int8Codings codings;
  Quantization input;  // The quantization of x. If x is float32, it is rounded to this.
  // The mean of each channel of x, or empty. If the means are given, the bias is corrected for the
  // mean error that rounding the weights causes.
  std::span<const float> input_means;
  bool is_portable = false;  // Whether to multiply in plain C++, which gives the same sums.
  // RoundFilter's result for each output channel. It is set if the float32 weights have been freed.
  const std::vector<RoundedFilter>* rounded = nullptr;

  int inputs() const { return is_transposed ? geometry.out_channels : geometry.in_channels; }
  int outputs() const { return is_transposed ? geometry.in_channels : geometry.out_channels; }
};

// Quantizes the weights of one output channel.
RoundedFilter RoundFilter(const Int8ConvolutionSpec& spec, const void* weights, int64_t channel);

// An int8 step, prepared for one shape. Run throws if a float32 value that is to become a byte is
// not finite, since the byte would hide that.
class Int8Operation {
 public:
  virtual ~Int8Operation() = default;
  virtual std::string name() const = 0;

  // Only a convolution reads filter.weights. For every operation, filter.version must change when
  // the first stage's scale, bias or slopes do. The first stage's addend may be y.
  virtual void Run(const void* x, const Filter& filter, Stages stages, void* y) = 0;
};

enum class Int8Benefit {
  kImpossible,
  kSlower,
  kAsNeighbours,  // Int8 and float32 are close, so the type of the adjacent layers is quickest.
  kFaster,
};
// Compares int8 with the best float32 method on this CPU. It does not read spec.codings.
Int8Benefit JudgeInt8(const Int8ConvolutionSpec& spec);

std::unique_ptr<Int8Operation> PrepareInt8Convolution(Device& device,
                                                      const Int8ConvolutionSpec& spec);
// Prepares a max or average pooling of bytes, with no stages. Max pooling keeps its input's coding.
std::unique_ptr<Int8Operation> PrepareInt8Pooling(Device& device, const PoolingSpec& spec,
                                                  const Int8Codings& codings);
// Prepares per-element stages with no heavy operation. y has the maps of x, except for its stride.
std::unique_ptr<Int8Operation> PrepareInt8Stages(Device& device, const FeatureMaps& x,
                                                 int64_t y_stride, const Int8Codings& codings);

}  // namespace crema
