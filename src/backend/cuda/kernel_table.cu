#include <string_view>
#include <unordered_map>

#include "backend/cuda/kernel_table.h"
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

int KernelArchitecture() {
  cudaFuncAttributes attributes{};
  const bool found = cudaFuncGetAttributes(&attributes, Probe) == cudaSuccess;
  cudaGetLastError();
  return found ? attributes.ptxVersion : 0;
}

}  // namespace crema::cuda
