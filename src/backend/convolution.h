#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/device.h"
#include "backend/engine.h"
#include "backend/pointwise.h"
#include "backend/weight_cache.h"
#include "core/window.h"

namespace crema {

// y = epilogue(filter ⋆ prologue(x))
struct ConvolutionSpec {
  int64_t batch = 1;
  int in_channels = 1, out_channels = 1, groups = 1;
  Window window;
  Format format;  // The format of x, y and their gradients. The filter is of its Real type.
  Engine engine = Engine::kDefault;
  // Equal windows must give equal outputs. That rules out Winograd and FFT, whose rounding depends
  // on an output's place in its tile.
  bool keep_ties = false;

  // The pixel strides of x and y, and of their gradients. They are 0 (dense) except on the CPU.
  int64_t x_stride = 0, y_stride = 0;

  bool has_prologue = false;
  // These three describe the first stage of Forward's epilogue, so that a library can be asked to
  // fuse it. If any is set, the stage has exactly the parts that they name, and possibly also a
  // scale and an activation that is not a rectifier.
  bool bias = false;
  bool residual = false;
  std::optional<float> relu_slope;

  // Which of the backward calls will be made.
  bool data_gradient = false, filter_gradient = false;

  FeatureMaps input() const {
    return {batch, in_channels, window.inputs(), format.layout, x_stride};
  }
  FeatureMaps output() const {
    return {batch, out_channels, window.outputs(), format.layout, y_stride};
  }
  // The number of weights for each output channel.
  int64_t fan_in() const { return int64_t{in_channels / groups} * window.taps(); }
};

struct Filter {
  const void* weights;  // In Caffe's order: (out_channels, in_channels / groups, taps).
  uint64_t version;  // Changes whenever the weights do, or the scale of the epilogue's first stage.
  WeightCache& cache;
};

// A convolution prepared for one shape. In the backward calls, dy is the gradient before the
// epilogue: the caller has already multiplied it by the activation's derivative. No output overlaps
// an input, except that the addend of Forward's first stage may be y.
class ConvolutionOp {
 public:
  virtual ~ConvolutionOp() = default;
  // The name of the method, which `crema time` prints.
  virtual std::string name() const = 0;

  // Whether Forward can apply a prologue. If it cannot, the caller runs the prologue separately.
  virtual bool applies_prologue() const { return false; }

  virtual void Forward(const void* x, const Filter& filter, Stages prologue, Stages epilogue,
                       void* y) = 0;
  // This is also a deconvolution's forward run, which passes an epilogue and does not accumulate.
  virtual void BackwardData(const void* dy, const Filter& filter, Stages epilogue,
                            Destination dx) = 0;
  // These two accumulate into their result. `dw` is in Caffe's order.
  virtual void BackwardFilter(const void* x, const void* dy, void* dw) = 0;
  virtual void BackwardBias(const void* dy, void* db) = 0;
};

// Returns the device's tuned operation if it has one for `spec`, and otherwise the reference one.
std::unique_ptr<ConvolutionOp> PrepareConvolution(Device& device, const ConvolutionSpec& spec);

}  // namespace crema
