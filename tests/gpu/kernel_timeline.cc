// Records when each kernel of a program runs, on which stream, those of libraries and graphs too.
// NVIDIA's driver loads it if CUDA_INJECTION64_PATH names it. At exit it writes the last kernels to
// the file that CREMA_TIMELINE names.
#include <cupti.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <mutex>
#include <string>
#include <vector>

namespace {

constexpr size_t kBufferBytes = 8 << 20;
constexpr size_t kKeptKernels = 5000;  // Several steps of a large net.

struct Kernel {
  uint64_t start, end;  // In nanoseconds.
  uint32_t stream;
  int64_t blocks;
  std::string name;
};

std::mutex mutex;
std::vector<Kernel> kernels;

void GiveBuffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = new uint8_t[kBufferBytes];
  *bytes = kBufferBytes;
  *most_records = 0;
}

void TakeBuffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used_bytes) {
  const std::lock_guard lock(mutex);
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, used_bytes, &record) == CUPTI_SUCCESS) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    const auto& k = *reinterpret_cast<const CUpti_ActivityKernel10*>(record);
    kernels.push_back({k.start, k.end, k.streamId, int64_t{k.gridX} * k.gridY * k.gridZ, k.name});
  }
  delete[] buffer;
}

void WriteTimeline() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::lock_guard lock(mutex);
  std::ranges::sort(kernels, {}, &Kernel::start);
  if (kernels.size() > kKeptKernels) kernels.erase(kernels.begin(), kernels.end() - kKeptKernels);
  std::ofstream file(std::getenv("CREMA_TIMELINE"));
  file << std::fixed << std::setprecision(1) << "start_us\tduration_us\tstream\tblocks\tkernel\n";
  for (const Kernel& k : kernels) {
    file << 1e-3 * (k.start - kernels[0].start) << '\t' << 1e-3 * (k.end - k.start) << '\t'
         << k.stream << '\t' << k.blocks << '\t' << boost::core::demangle(k.name.c_str()) << '\n';
  }
}

}  // namespace

extern "C" int InitializeInjection() {
  if (!std::getenv("CREMA_TIMELINE")) return 1;
  if (cuptiActivityRegisterCallbacks(GiveBuffer, TakeBuffer) != CUPTI_SUCCESS ||
      cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS) {
    std::cerr << "CUPTI cannot trace kernels here, so there will be no timeline\n";
    return 1;
  }
  std::atexit(WriteTimeline);
  return 1;
}
