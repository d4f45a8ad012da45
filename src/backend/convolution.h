#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/device.h"
#include "backend/engine.h"
#include "backend/weight_cache.h"
#include "core/window.h"

namespace crema {

// y = rectify(scale·(filter ⋆ x) + bias + residual), where all but the product is optional.
struct ConvolutionSpec {
  int64_t batch = 1;
  int in_channels = 1, out_channels = 1, groups = 1;
  Window window;
  Format format;  // Of x, y, the residual and their gradients. The rest are of its Real type.
  Engine engine = Engine::kDefault;
  // Equal windows must give equal outputs. That rules out Winograd and FFT, whose rounding depends
  // on an output's place in its tile.
  bool keep_ties = false;

  bool bias = false;
  bool residual = false;
  std::optional<float> relu_slope;

  // Which of the backward calls will be made.
  bool data_gradient = false, filter_gradient = false;

  FeatureMaps input() const { return {batch, in_channels, window.inputs(), format.layout}; }
  FeatureMaps output() const { return {batch, out_channels, window.outputs(), format.layout}; }
  // The weights of one output channel.
  int64_t fan_in() const { return int64_t{in_channels / groups} * window.taps(); }
};

struct Filter {
  const void* weights;  // In Caffe's order: (out_channels, in_channels / groups, taps).
  const void* scale;    // A factor for each output channel, or null. Only Forward is given one.
  uint64_t version;     // Changes whenever either of the two does.
  WeightCache& cache;
};

// A convolution prepared for one shape. The backward calls take the gradient of the bare product,
// from which the caller has already taken the rectifier's. No output overlaps an input.
class ConvolutionOp {
 public:
  virtual ~ConvolutionOp() = default;
  // The method, for `crema time`.
  virtual std::string name() const = 0;

  virtual void Forward(const void* x, const Filter& filter, const void* bias, const void* residual,
                       void* y) = 0;
  virtual void BackwardData(const void* dy, const Filter& filter, Destination dx) = 0;
  // These two add to their result. `dw` is in Caffe's order.
  virtual void BackwardFilter(const void* x, const void* dy, void* dw) = 0;
  virtual void BackwardBias(const void* dy, void* db) = 0;
};

// The device's tuned operation if it has one, and else the reference one.
std::unique_ptr<ConvolutionOp> PrepareConvolution(Device& device, const ConvolutionSpec& spec);

}  // namespace crema
