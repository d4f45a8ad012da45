#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/convolution/convolution_plan.h"
#include "backend/cuda/cuda_device.h"

namespace crema::cuda {

// Finds the fastest plan for each convolution problem, once for all layers that pose it.
class PlanChooser {
 public:
  explicit PlanChooser(CudaDevice& device);

  // Null if there is no plan. Timing allocates and waits, so this is for when an operation is
  // prepared, and never for when it runs.
  const ConvolutionPlan* Choose(const ConvolutionProblem& problem);

 private:
  using Plans = std::vector<std::unique_ptr<ConvolutionPlan>>;

  // The most promising first.
  Plans Candidates(const ConvolutionProblem& problem, bool all);
  size_t Fastest(const ConvolutionProblem& problem, const Plans& plans);
  float Time(const ConvolutionPlan& plan, const ConvolutionOperands& operands, Buffer& workspace);
  void Log(const std::string& line) const;

  CudaDevice& device_;
  std::map<std::string, std::unique_ptr<ConvolutionPlan>> choices_;
};

}  // namespace crema::cuda
