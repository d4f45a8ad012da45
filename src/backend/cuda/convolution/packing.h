// Puts a convolution's operands in the form that cuDNN is given.
#pragma once

#include "backend/cuda/convolution/unfolding.h"
#include "backend/cuda/cuda_device.h"

namespace crema::cuda {

// `x` itself, or its unfolded copy in `memory`.
const void* UnfoldedInput(CudaDevice& device, const Unfolding& unfolding, const void* x,
                          void* memory);

// The filter times a scale for each output channel, or null: channels-last, unfolded, and of the
// activations' type.
const void* PackedFilter(CudaDevice& device, const Unfolding& unfolding, const Filter& filter,
                         const void* scale);

// Adds a gradient in that form to one in Caffe's.
void AddPackedGradient(CudaDevice& device, const Unfolding& unfolding, const void* packed,
                       void* dw);

}  // namespace crema::cuda
