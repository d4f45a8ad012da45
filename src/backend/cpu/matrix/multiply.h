#pragma once

#include "backend/cpu/cpu_device.h"

namespace crema::cpu {

// The product by crema's own kernels. Float32 only. It leaves the device's scratch alone, since a
// caller's operands may lie there, and grows `workspace` instead.
void TunedMultiply(CpuDevice& device, const MatrixProduct& product, Buffer& workspace);

}  // namespace crema::cpu
