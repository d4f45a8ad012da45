// Any convolution as a matrix product that reads the im2col matrix straight from the images.
#pragma once

#include <memory>

#include "backend/cpu/convolution/pass.h"

namespace crema::cpu {

std::unique_ptr<DataPass> MakeGemmPass(CpuDevice& device, const ConvolutionSpec& spec,
                                       Direction direction);
std::unique_ptr<FilterPass> MakeGemmFilterPass(CpuDevice& device, const ConvolutionSpec& spec);

}  // namespace crema::cpu
