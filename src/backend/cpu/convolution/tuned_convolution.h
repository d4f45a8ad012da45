#pragma once

#include <memory>

#include "backend/convolution.h"
#include "backend/cpu/convolution/method.h"
#include "backend/cpu/cpu_device.h"

namespace crema::cpu {

// A float32, channels-last convolution.
std::unique_ptr<ConvolutionOp> MakeConvolution(CpuDevice& device, const ConvolutionSpec& spec,
                                               const Methods& methods);

}  // namespace crema::cpu
