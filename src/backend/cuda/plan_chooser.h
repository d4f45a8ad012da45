#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/convolution_plan.h"
#include "backend/cuda/cuda_device.h"

namespace crema::cuda {

// Finds the fastest plan for each convolution problem, once for all layers that pose it.
class PlanChooser {
 public:
  explicit PlanChooser(CudaDevice& device) : device_(device) {}

  bool CanSolve(const ConvolutionProblem& problem);

  // The first call for a problem times the candidates on these operands, whose result it leaves
  // alone. That allocates and waits, so it must come before any recording.
  const ConvolutionPlan& Choose(const ConvolutionProblem& problem, ConvolutionOperands operands);

 private:
  using Plans = std::vector<std::unique_ptr<ConvolutionPlan>>;

  struct Entry {
    Plans candidates;
    bool is_settled = false;  // Then the first is the choice.
  };

  Entry& Find(const ConvolutionProblem& problem);
  float Time(const ConvolutionPlan& plan, const ConvolutionOperands& operands, Buffer& workspace);

  CudaDevice& device_;
  std::map<std::string, Entry> entries_;
};

}  // namespace crema::cuda
