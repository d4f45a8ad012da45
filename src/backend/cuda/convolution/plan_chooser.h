#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/convolution/convolution_plan.h"
#include "backend/cuda/cuda_device.h"

namespace crema::cuda {

// Finds the fastest plan for each convolution problem. Layers with the same problem share the plan.
class PlanChooser {
 public:
  explicit PlanChooser(CudaDevice& device);

  // Returns null if there is no plan. Timing allocates memory and waits for the GPU, so call this
  // while preparing an operation, and never while running one.
  const ConvolutionPlan* Choose(const ConvolutionProblem& problem);

 private:
  using Plans = std::vector<std::unique_ptr<ConvolutionPlan>>;

  // Returns the plans to choose from, the most promising first. Unless `all` is set, cuDNN's first
  // choice is the only one, if it has any.
  Plans Candidates(const ConvolutionProblem& problem, bool all);
  size_t Fastest(const ConvolutionProblem& problem, const Plans& plans);
  float Time(const ConvolutionPlan& plan, const ConvolutionOperands& operands, Buffer& workspace);
  void Log(const std::string& line) const;

  CudaDevice& device_;
  std::map<std::string, std::unique_ptr<ConvolutionPlan>> choices_;
};

}  // namespace crema::cuda
