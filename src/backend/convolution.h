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
  Format format;  // Of x, y and their gradients. The filter is of its Real type.
  Engine engine = Engine::kDefault;
  // Equal windows must give equal outputs. That rules out Winograd and FFT, whose rounding depends
  // on an output's place in its tile.
  bool keep_ties = false;

  // The pixel strides of x and y, and of their gradients. Only the CPU is given any.
  int64_t x_stride = 0, y_stride = 0;

  bool has_prologue = false;
  // If any of these is set, Forward's first stage has exactly these parts, beside a scale and an
  // activation that is not a rectifier. A library can then be asked to fuse them.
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
  // The weights of one output channel.
  int64_t fan_in() const { return int64_t{in_channels / groups} * window.taps(); }
};

struct Filter {
  const void* weights;  // In Caffe's order: (out_channels, in_channels / groups, taps).
  uint64_t version;     // Changes whenever they do, or the scale of an epilogue's first stage.
  WeightCache& cache;
};

// A convolution prepared for one shape. The backward calls take the gradient of the bare product,
// from which the caller has already taken the activation's. No output overlaps an input, except
// that Forward's first addend may be y.
class ConvolutionOp {
 public:
  virtual ~ConvolutionOp() = default;
  // The method, for `crema time`.
  virtual std::string name() const = 0;

  // If not, the caller runs the prologue by itself.
  virtual bool applies_prologue() const { return false; }

  virtual void Forward(const void* x, const Filter& filter, Stages prologue, Stages epilogue,
                       void* y) = 0;
  // A deconvolution gives this an epilogue, and then assigns.
  virtual void BackwardData(const void* dy, const Filter& filter, Stages epilogue,
                            Destination dx) = 0;
  // These two add to their result. `dw` is in Caffe's order.
  virtual void BackwardFilter(const void* x, const void* dy, void* dw) = 0;
  virtual void BackwardBias(const void* dy, void* db) = 0;
};

// The device's tuned operation if it has one, and else the reference one.
std::unique_ptr<ConvolutionOp> PrepareConvolution(Device& device, const ConvolutionSpec& spec);

}  // namespace crema
