#pragma once

#include "backend/device.h"
#include "backend/weight_cache.h"

namespace crema {

// Copies `from` into another format. The two dtypes are equal, or one is the other's Real type.
// The channels-last side may be strided.
void Convert(Device& device, const Tensor& from, Format format, Destination to);

// `weights` as `dtype`: themselves if that is theirs, and else a cached copy.
const void* WeightsAs(Device& device, const Tensor& weights, DType dtype, uint64_t version,
                      WeightCache& cache);

}  // namespace crema
