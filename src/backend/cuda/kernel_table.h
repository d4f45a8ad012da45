// The module's copies of the portable kernels (backend/kernel.h), found by their type's name.
#pragma once

#include <typeinfo>

#include "backend/device.h"

namespace crema::cuda {

class CudaDevice;

using KernelLauncher = void (*)(CudaDevice& device, const KernelCall& call);

bool AddKernel(const std::type_info& type, KernelLauncher launcher) noexcept;
KernelLauncher FindKernel(const std::type_info& type);

// The architecture that the current GPU's kernels were compiled for, as 90; or 0 if there are none.
int KernelArchitecture();

}  // namespace crema::cuda
