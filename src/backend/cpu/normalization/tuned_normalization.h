#pragma once

#include <memory>

#include "backend/cpu/cpu_device.h"
#include "backend/normalization.h"

namespace crema::cpu {

// A float32, channels-last normalization.
std::unique_ptr<NormalizationOp> MakeNormalization(CpuDevice& device,
                                                   const NormalizationSpec& spec);

}  // namespace crema::cpu
