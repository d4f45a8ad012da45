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
  kBatch,   // This batch's, with the biased variance. They are added to the running sums.
  kGlobal,  // The running sums divided by their correction, or 0 where that is 0.
};

// For each channel: y = rectify(scale·(x - mean)/sqrt(variance + eps) + bias + residual).
// This is BatchNorm, Scale, Eltwise and ReLU in one operation, each of them optional.
struct NormalizationSpec {
  FeatureMaps maps{};
  DType dtype = DType::kFloat32;  // Of x, y, the residual and their gradients.
  Engine engine = Engine::kDefault;

  Statistics statistics = Statistics::kNone;
  float eps = 0;
  float decay = 0;  // Caffe's moving_average_fraction.

  bool residual = false;
  std::optional<float> relu_slope;  // Never negative, so y has the sign of the rectifier's input.
  bool backward = false;
  // y is at most this, as in ReLU6, and has no slope there. It takes a relu_slope of 0.
  float ceiling = INFINITY;
  // The pixel strides of these two and their gradients; that of x is in `maps`. Only the CPU is
  // given any.
  int64_t y_stride = 0, residual_stride = 0;
};

// All of the Real type, with a value for each channel. Batch statistics over m values do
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

// Each is null when nobody needs it.
struct NormalizationGradients {
  Destination x, residual;
  void* scale = nullptr;  // Added to.
  void* bias = nullptr;   // Added to.
};

// A normalization prepared for one shape. It keeps the statistics of the last Forward for
// Backward. No output overlaps an input or another output.
class NormalizationOp {
 public:
  virtual ~NormalizationOp() = default;
  virtual std::string name() const = 0;

  virtual void Forward(const void* x, const NormalizationWeights& weights, const void* residual,
                       void* y) = 0;
  // Forward again with the same statistics, and no residual. Only the CPU's plans ask for it.
  virtual void Recompute(const void* /*x*/, const NormalizationWeights& /*weights*/, void* /*y*/) {
    Fail("this device cannot repeat a normalization");
  }
  // `y` is needed only if there is a rectifier, and either a residual or cuDNN's engine.
  virtual void Backward(const void* x, const void* y, const void* dy,
                        const NormalizationWeights& weights,
                        const NormalizationGradients& gradients) = 0;
};

// The device's tuned operation if it has one, and else the reference one.
std::unique_ptr<NormalizationOp> PrepareNormalization(Device& device,
                                                      const NormalizationSpec& spec);

// With the statistics of all ranks' batches together.
std::unique_ptr<NormalizationOp> PrepareJointNormalization(Device& device,
                                                           const NormalizationSpec& spec,
                                                           Reducer& reducer);

}  // namespace crema
