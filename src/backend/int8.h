// Inference in bytes, on the CPU. Operands are channels-last. Each may be bytes or float32, so int8
// steps and others meet with no conversion between them.
//
// Weights are rounded to ±127, with a scale for each output channel. Their products are summed
// exactly. The epilogue then works in float, and its result is rounded once.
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

struct Int8Codings {
  Coding x, y;
  Coding addend;  // That of the first stage. Later addends, and gates, are float32.
};

struct Int8ConvolutionSpec {
  ConvolutionSpec geometry;
  bool is_transposed = false;     // A deconvolution: x and y are the geometry's output and input.
  bool has_outputs_last = false;  // The filter is (inputs, outputs), as an InnerProduct's may be.
  Int8Codings codings;
  Quantization input;  // That of x, or what x is rounded to if it is float32.
  // The mean of each channel of x, or nothing. The bias then makes up for the mean error that
  // rounding the weights causes.
  std::span<const float> input_means;
  bool is_portable = false;  // Whether to multiply in plain C++, which gives the same sums.
  // What RoundFilter gave for each output channel, if the float32 weights are gone.
  const std::vector<RoundedFilter>* rounded = nullptr;

  int inputs() const { return is_transposed ? geometry.out_channels : geometry.in_channels; }
  int outputs() const { return is_transposed ? geometry.in_channels : geometry.out_channels; }
};

RoundedFilter RoundFilter(const Int8ConvolutionSpec& spec, const void* weights, int64_t channel);

// It throws if a float32 value that is to become a byte is not finite, since a byte would hide
// that.
class Int8Operation {
 public:
  virtual ~Int8Operation() = default;
  virtual std::string name() const = 0;

  // Only a convolution reads the filter's weights. For any operation, its version must change when
  // the first stage's scale, bias or slopes do. The first addend may be y.
  virtual void Run(const void* x, const Filter& filter, Stages stages, void* y) = 0;
};

enum class Int8Benefit {
  kImpossible,
  kSlower,
  kAsNeighbours,  // The two are close, so it is quickest in the type of the layers around it.
  kFaster,
};
// On this CPU, beside the best method in float32. It does not read the spec's codings.
Int8Benefit JudgeInt8(const Int8ConvolutionSpec& spec);

std::unique_ptr<Int8Operation> PrepareInt8Convolution(Device& device,
                                                      const Int8ConvolutionSpec& spec);
// A maximum or an average of bytes, with no stages. A maximum keeps its input's coding.
std::unique_ptr<Int8Operation> PrepareInt8Pooling(Device& device, const PoolingSpec& spec,
                                                  const Int8Codings& codings);
// The stages alone. y has the maps of x, but for its stride.
std::unique_ptr<Int8Operation> PrepareInt8Stages(Device& device, const FeatureMaps& x,
                                                 int64_t y_stride, const Int8Codings& codings);

}  // namespace crema
