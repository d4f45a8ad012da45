#pragma once

#include "backend/cuda/cuda_device.h"

namespace crema::cuda {

// y = rectify(y + bias + residual) in place, for channels-last maps. Null operands are left out.
void ApplyEpilogue(CudaDevice& device, const FeatureMaps& maps, DType dtype, const void* bias,
                   const void* residual, float slope, void* y);

// Copies `count` values of dtype's Real type to dtype.
void Narrow(CudaDevice& device, int64_t count, DType dtype, const void* from, void* to);

}  // namespace crema::cuda
