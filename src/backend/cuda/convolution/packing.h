// Puts a convolution's operands in the form that cuDNN is given.
#pragma once

#include "backend/cuda/convolution/unfolding.h"
#include "backend/cuda/cuda_device.h"

namespace crema::cuda {

// Unfolds `x` into `memory` and returns that, or returns `x` if there is nothing to unfold.
const void* UnfoldedInput(CudaDevice& device, const Unfolding& unfolding, const void* x,
                          void* memory);

// Returns a cached copy of the filter that is channels-last, unfolded, and of the activations'
// type. Unless `scale` is null, it has a factor for each output channel, which is folded in.
const void* PackedFilter(CudaDevice& device, const Unfolding& unfolding, const Filter& filter,
                         const void* scale);

// Adds a filter gradient in that packed layout to `dw`, which is in Caffe's layout.
void AddPackedGradient(CudaDevice& device, const Unfolding& unfolding, const void* packed,
                       void* dw);

}  // namespace crema::cuda
