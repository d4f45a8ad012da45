// The ways to solve a convolution that compete with cuDNN's engines.
#pragma once

#include <memory>

#include "backend/cuda/convolution/convolution_plan.h"
#include "backend/cuda/cuda_device.h"

namespace crema::cuda {

// A 1×1 convolution of stride 1 is a matrix product with a row for each position, and cuBLAS often
// has the faster kernel for it. Returns null for any other problem.
std::unique_ptr<ConvolutionPlan> MakeMatrixPlan(Device& device, const ConvolutionProblem& problem);

// Returns a plan that runs `bare`, and then the problem's epilogue as a separate kernel. Few of
// cuDNN's engines can fuse an epilogue, and the fastest one often cannot.
std::unique_ptr<ConvolutionPlan> MakeUnfusedPlan(CudaDevice& device,
                                                 const ConvolutionProblem& problem,
                                                 const ConvolutionPlan& bare);

}  // namespace crema::cuda
