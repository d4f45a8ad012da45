#pragma once

#include <memory>

#include "backend/cpu/cpu_device.h"
#include "backend/pooling.h"

namespace crema::cpu {

// A float32, channels-last pooling. Null if it would have to remember one of over 32,767 taps.
std::unique_ptr<PoolingOp> MakePooling(CpuDevice& device, const PoolingSpec& spec);

}  // namespace crema::cpu
