#pragma once

#include <memory>

#include "backend/cpu/cpu_device.h"
#include "backend/pooling.h"

namespace crema::cpu {

// Returns a float32, channels-last pooling. Returns null for a max pooling with a backward run and
// over 32,767 taps, because each argmax is stored in 16 bits.
std::unique_ptr<PoolingOp> MakePooling(CpuDevice& device, const PoolingSpec& spec);

}  // namespace crema::cpu
