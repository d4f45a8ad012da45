#pragma once

#include "backend/cuda/cuda_device.h"
#include "backend/pointwise.h"

namespace crema::cuda {

// One stage, less any activation that is not `rectifier`, on channels-last maps.
void LaunchStage(CudaDevice& device, const PointwiseStage& stage, Rectifier rectifier,
                 const PointwiseOperands& operands);

// y = rectify(y + bias + residual) in place. Null operands are left out.
void ApplyEpilogue(CudaDevice& device, const FeatureMaps& maps, DType dtype, const void* bias,
                   const void* residual, float slope, void* y);

// Copies `count` values of dtype's Real type to dtype.
void Narrow(CudaDevice& device, int64_t count, DType dtype, const void* from, void* to);

}  // namespace crema::cuda
