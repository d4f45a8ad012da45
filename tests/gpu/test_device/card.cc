// The card that the test device pretends to be, and which of the build's code it can load.
#include <cuda_runtime.h>

#include <algorithm>
#include <sstream>
#include <string>

#include "tests/gpu/test_device/memory.h"
#include "tests/gpu/test_device/rules.h"

namespace {

int Capability() { return test_device::Setting("TEST_DEVICE_CAPABILITY", 90); }

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 2;  // They share one memory.
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*gpu*/) {
  const int major = Capability() / 10, minor = Capability() % 10;
  *properties = {"test device", major, minor, 3, 65536, 32, 1024, test_device::Memory::kBytes,
                 49152};
  return cudaSuccess;
}

// Machine code runs on later cards of its own major version. PTX runs on any later card, if the
// driver is new enough to compile it.
cudaError_t test_device::LoadKernels(cudaFuncAttributes* attributes) {
  int machine_code = 0, ptx = 0;
  std::istringstream targets(CREMA_CUDA_ARCHITECTURES);
  for (std::string target; targets >> target;) {
    const int version = std::stoi(target);
    if (version > Capability()) continue;
    if (!target.ends_with("-real")) ptx = std::max(ptx, version);
    if (!target.ends_with("-virtual") && version / 10 == Capability() / 10)
      machine_code = std::max(machine_code, version);
  }
  attributes->ptxVersion = machine_code > 0 ? machine_code : ptx;
  if (machine_code > 0) return cudaSuccess;
  if (ptx == 0) return cudaErrorNoKernelImageForDevice;
  return Setting("TEST_DEVICE_OLD_DRIVER", 0) ? cudaErrorUnsupportedPtxVersion : cudaSuccess;
}
