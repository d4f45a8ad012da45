// All that the module asks of cuDNN. Only this folder includes cuDNN's own headers.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/convolution/convolution_plan.h"
#include "backend/device_options.h"
#include "backend/normalization.h"

namespace crema::cuda {

// The arrays of cuDNN's BatchNorm. Each is of the Real type, with a value for each channel.
struct BatchNormArrays {
  const void *scale, *bias;
  void *mean, *inverse_deviation;       // Written by forward, and read by backward.
  void *unbiased_variance, *mean_copy;  // Written by forward. They must hold no NaN before it.
  void *dscale, *dbias;                 // Written by backward.
};

class Cudnn {
 public:
  static std::string Version();
  // Starts cuDNN on the current GPU.
  static std::unique_ptr<Cudnn> Create();
  // Makes plans for the GPU that cuDNN's JSON describes. This needs no driver, and the plans cannot
  // run.
  static std::unique_ptr<Cudnn> ForDescribedGpu(const std::string& json);

  virtual ~Cudnn() = default;

  // Returns the JSON that ForDescribedGpu takes.
  virtual std::string DescribeGpu() const = 0;

  // Sets the stream for all later work, including that of existing plans.
  virtual void UseStream(cudaStream_t stream) = 0;

  // Returns up to `limit` plans, the most promising first, that keep to the options' precision and
  // determinism. There are none if cuDNN refuses the problem.
  virtual std::vector<std::unique_ptr<ConvolutionPlan>> Plans(const ConvolutionProblem& problem,
                                                              const DeviceOptions& options,
                                                              size_t limit) = 0;

  // Both normalize channels-last values with the batch's own statistics.
  virtual void BatchNormForward(const NormalizationSpec& spec, const BatchNormArrays& arrays,
                                const void* x, void* y) = 0;
  virtual void BatchNormBackward(const NormalizationSpec& spec, const BatchNormArrays& arrays,
                                 const void* x, const void* dy, Destination dx) = 0;
};

}  // namespace crema::cuda
