// The methods behind PrepareInt8Convolution.
#pragma once

#include <memory>

#include "backend/cpu/convolution/products.h"
#include "backend/cpu/cpu_device.h"
#include "backend/cpu/int8/dot_kernels.h"
#include "backend/int8.h"

namespace crema::cpu {

inline Direction DirectionOf(const Int8ConvolutionSpec& spec) {
  return spec.is_transposed ? Direction::kBackward : Direction::kForward;
}

// Any convolution, as a product that reads the im2col matrix straight from the images.
std::unique_ptr<Int8Operation> MakeInt8Gemm(CpuDevice& device, const Int8ConvolutionSpec& spec,
                                            const DotKernel& kernel);
// Returns how many groups run as one wider group, to fill more of a vector. The wider group's
// filters are padded with zeros.
int Int8MergedGroups(const Int8ConvolutionSpec& spec, const DotKernel& kernel);

bool Int8DepthwiseCovers(const Int8ConvolutionSpec& spec);
std::unique_ptr<Int8Operation> MakeInt8Depthwise(CpuDevice& device,
                                                 const Int8ConvolutionSpec& spec);

}  // namespace crema::cpu
