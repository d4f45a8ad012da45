#pragma once

#include "backend/cuda/cuda_device.h"
#include "backend/pointwise.h"

namespace crema::cuda {

// Runs one stage on channels-last maps, with `rectifier` in place of the stage's activation.
void LaunchStage(CudaDevice& device, const PointwiseStage& stage, Rectifier rectifier,
                 const PointwiseOperands& operands);

// y = rectify(y + bias + residual) in place. Null operands are left out.
void ApplyEpilogue(CudaDevice& device, const FeatureMaps& maps, DType dtype, const void* bias,
                   const void* residual, float slope, void* y);

// Converts `count` values from dtype's Real type to dtype.
void Narrow(CudaDevice& device, int64_t count, DType dtype, const void* from, void* to);

}  // namespace crema::cuda
