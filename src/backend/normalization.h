#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include "backend/device.h"
#include "backend/engine.h"
#include "core/check.h"

namespace crema {

enum class Statistics {
  kNone,    // Mean 0 and deviation 1: a Scale layer by itself.
  kBatch,   // The batch's mean and biased variance, which are also added to the running sums.
  kGlobal,  // The running sums divided by their correction, or 0 if the correction is 0.
};

// For each channel: y = rectify(scale·(x - mean)/sqrt(variance + eps) + bias + residual).
// This is BatchNorm, Scale, Eltwise and ReLU in one operation, each of them optional.
struct NormalizationSpec {
  FeatureMaps maps{};
  DType dtype = DType::kFloat32;  // The type of x, y, the residual and their gradients.
  Engine engine = Engine::kDefault;

  Statistics statistics = Statistics::kNone;
  float eps = 0;
  float decay = 0;  // Caffe's moving_average_fraction.

  bool residual = false;
  std::optional<float> relu_slope;  // Never negative, so y has the sign of the rectifier's input.
  bool backward = false;
  // An upper bound on y, as in ReLU6, at which the gradient is 0. It requires a relu_slope of 0.
  float ceiling = INFINITY;
  // The pixel strides of y and the residual, and of their gradients; that of x is in `maps`. They
  // are 0 (dense) except on the CPU.
  int64_t y_stride = 0, residual_stride = 0;
};

// Each array is of the Real type, and has a value for each channel. With Statistics::kBatch over m
// values, Forward updates the running sums:
//   correction = decay·correction + 1                (a single value)
//   mean_sum = decay·mean_sum + mean
//   variance_sum = decay·variance_sum + variance·m/(m - 1), with no factor when m is 1.
struct NormalizationWeights {
  void* mean_sum = nullptr;
  void* variance_sum = nullptr;
  void* correction = nullptr;
  const void* scale = nullptr;  // Null acts as 1.
  const void* bias = nullptr;   // Null acts as 0.
};

// Each gradient is null when it is not needed.
struct NormalizationGradients {
  Destination x, residual;
  void* scale = nullptr;  // Always accumulates.
  void* bias = nullptr;   // Always accumulates.
};

// A normalization prepared for one shape. It keeps the statistics of the last Forward for
// Backward. No output overlaps an input or another output.
class NormalizationOp {
 public:
  virtual ~NormalizationOp() = default;
  virtual std::string name() const = 0;

  virtual void Forward(const void* x, const NormalizationWeights& weights, const void* residual,
                       void* y) = 0;
  // Repeats Forward with the same statistics, and no residual. Only the CPU's plans call it.
  virtual void Recompute(const void* /*x*/, const NormalizationWeights& /*weights*/, void* /*y*/) {
    Fail("this device cannot repeat a normalization");
  }
  // `y` is needed only if there is a rectifier, and either a residual or cuDNN's engine.
  virtual void Backward(const void* x, const void* y, const void* dy,
                        const NormalizationWeights& weights,
                        const NormalizationGradients& gradients) = 0;
};

// Returns the device's tuned operation if it has one for `spec`, and otherwise the reference one.
std::unique_ptr<NormalizationOp> PrepareNormalization(Device& device,
                                                      const NormalizationSpec& spec);

// Prepares a synchronized batch normalization, whose statistics span the batches of all ranks.
std::unique_ptr<NormalizationOp> PrepareJointNormalization(Device& device,
                                                           const NormalizationSpec& spec,
                                                           Reducer& reducer);

}  // namespace crema
