#include <string_view>
#include <unordered_map>

#include "backend/cuda/kernels/kernel_table.h"
#include "backend/cuda/status.h"

namespace crema::cuda {
namespace {

std::unordered_map<std::string_view, KernelLauncher>& Table() {
  static std::unordered_map<std::string_view, KernelLauncher> table;
  return table;
}

__global__ void Probe() {}

}  // namespace

bool AddKernel(const std::type_info& type, KernelLauncher launcher) noexcept {
  return Table().emplace(type.name(), launcher).second;
}

KernelLauncher FindKernel(const std::type_info& type) {
  const auto found = Table().find(type.name());
  Require(found != Table().end(), "the CUDA module lacks the kernel ", type.name(),
          "; declare it with CREMA_KERNEL in a *_kernel.h");
  return found->second;
}

int LoadKernels() {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, Probe);
  cudaGetLastError();
  Require(status != cudaErrorNoKernelImageForDevice,
          "this build has no code for it; configure with -DCREMA_ALL_GPUS=ON");
  Require(status != cudaErrorUnsupportedPtxVersion,
          "its driver is too old to compile this build's PTX; update the driver, or configure "
          "with -DCREMA_ALL_GPUS=ON");
  Check(status, "load crema's kernels");
  return attributes.ptxVersion;
}

}  // namespace crema::cuda
