// Depthwise convolutions, which have one filter for each channel. Vectors run across the channels.
#pragma once

#include <memory>

#include "backend/cpu/convolution/products.h"

namespace crema::cpu {

inline bool IsDepthwise(const ConvolutionSpec& spec) {
  return spec.groups == spec.in_channels && spec.groups == spec.out_channels;
}

std::unique_ptr<DataProduct> MakeDepthwiseProduct(CpuDevice& device, const ConvolutionSpec& spec,
                                                  Direction direction);
std::unique_ptr<FilterProduct> MakeDepthwiseFilterProduct(CpuDevice& device,
                                                          const ConvolutionSpec& spec);

}  // namespace crema::cpu
