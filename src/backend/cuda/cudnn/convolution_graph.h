#pragma once

#include <optional>

#include "backend/cuda/convolution/convolution_plan.h"
#include "backend/cuda/cudnn/descriptor.h"

namespace crema::cuda {

// Returns the problem as a cuDNN operation graph, or nothing if cuDNN refuses it. `handle` may be
// null.
std::optional<Descriptor> ConvolutionGraph(const ConvolutionProblem& problem, cudnnHandle_t handle);

// Returns cuDNN's variant pack, which binds the operands' addresses to that graph's tensors.
Descriptor BindOperands(const ConvolutionOperands& operands, const void* workspace);

}  // namespace crema::cuda
