// The module's copies of the portable kernels (backend/kernel.h), found by their type's name.
#pragma once

#include <typeinfo>

#include "backend/device.h"

namespace crema::cuda {

class CudaDevice;

using KernelLauncher = void (*)(CudaDevice& device, const KernelCall& call);

bool AddKernel(const std::type_info& type, KernelLauncher launcher) noexcept;
KernelLauncher FindKernel(const std::type_info& type);

// Loads the kernels for the current GPU, and returns the architecture that they were compiled for,
// such as 90 for sm_90. Throws, with the reason, if none can be loaded.
int LoadKernels();

}  // namespace crema::cuda
