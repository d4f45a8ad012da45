#pragma once

#include "backend/device.h"
#include "backend/weight_cache.h"

namespace crema {

// Copies `from` into another format. The two dtypes are equal, or one is the other's Real type. A
// channels-last operand may have a pixel stride.
void Convert(Device& device, const Tensor& from, Format format, Destination to);

// Returns the weights' own data if it is of type `dtype`, and otherwise a cached, converted copy.
const void* WeightsAs(Device& device, const Tensor& weights, DType dtype, uint64_t version,
                      WeightCache& cache);

}  // namespace crema
