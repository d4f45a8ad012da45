#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backend/cuda/convolution/convolution_plan.h"
#include "backend/cuda/cudnn/descriptor.h"
#include "backend/device_options.h"

namespace crema::cuda {

// The GPU that plans are for: the one behind a handle, or one that is only described.
struct PlanTarget {
  cudnnHandle_t handle = nullptr;
  std::optional<Descriptor> description;
};

// See Cudnn::Plans.
std::vector<std::unique_ptr<ConvolutionPlan>> BuildPlans(const PlanTarget& target,
                                                         const ConvolutionProblem& problem,
                                                         const DeviceOptions& options,
                                                         size_t limit);

}  // namespace crema::cuda
