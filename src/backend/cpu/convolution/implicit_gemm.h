// Any convolution as a matrix product that reads the im2col matrix straight from the images.
#pragma once

#include <memory>

#include "backend/cpu/convolution/products.h"

namespace crema::cpu {

std::unique_ptr<DataProduct> MakeGemmProduct(CpuDevice& device, const ConvolutionSpec& spec,
                                             Direction direction);
std::unique_ptr<FilterProduct> MakeGemmFilterProduct(CpuDevice& device,
                                                     const ConvolutionSpec& spec);

}  // namespace crema::cpu
