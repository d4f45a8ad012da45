#include "backend/cpu/cpu_device.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "backend/convolution.h"
#include "backend/cpu/blas.h"
#include "backend/normalization.h"
#include "backend/pooling.h"
#include "core/host_memory.h"

namespace crema::cpu {
namespace {

// Less work than this costs more to hand to a thread than to do.
constexpr int64_t kValuesPerTask = 16384;

// The batch is already where the kernels read it.
class HostFeed final : public Feed {
 public:
  HostFeed(Device& device, int slots, size_t bytes) {
    for (int slot = 0; slot < slots; ++slot) slots_.emplace_back(device, bytes);
  }
  std::byte* Claim(int slot) override { return slots_[slot].as<std::byte>(); }
  const std::byte* Send(int slot) override { return Claim(slot); }

 private:
  std::vector<Buffer> slots_;
};

}  // namespace

CpuDevice::CpuDevice(int threads, bool tuned)
    : Device(tuned), pool_(threads > 0 ? threads : AffinityCount()) {}

void* CpuDevice::Allocate(size_t bytes) { return AllocateHost(bytes); }
void CpuDevice::Free(void* data) { FreeHost{}(data); }

void CpuDevice::Upload(void* to, const void* host, size_t bytes) { std::memcpy(to, host, bytes); }
void CpuDevice::Download(void* host, const void* from, size_t bytes) {
  std::memcpy(host, from, bytes);
}
void CpuDevice::Zero(void* data, size_t bytes) { std::memset(data, 0, bytes); }

void CpuDevice::Launch(const KernelCall& call) {
  const int64_t most = std::min<int64_t>(call.count, 4 * pool_.size());
  const int64_t tasks = std::clamp<int64_t>(call.count * call.cost / kValuesPerTask, 1, most);
  pool_.Run(tasks, [&](int64_t task, int) {
    call.run_on_host(call.kernel, call.count * task / tasks, call.count * (task + 1) / tasks);
  });
}

void CpuDevice::Multiply(const MatrixProduct& product) { BlasMultiply(pool_, product); }

std::unique_ptr<ConvolutionOp> CpuDevice::TunedConvolution(const ConvolutionSpec&) {
  return nullptr;
}
std::unique_ptr<NormalizationOp> CpuDevice::TunedNormalization(const NormalizationSpec&) {
  return nullptr;
}
std::unique_ptr<PoolingOp> CpuDevice::TunedPooling(const PoolingSpec&) { return nullptr; }
bool CpuDevice::TunedConvert(const Tensor&, Format, Destination) { return false; }

std::unique_ptr<Feed> CpuDevice::MakeFeed(int slots, size_t bytes) {
  return std::make_unique<HostFeed>(*this, slots, bytes);
}

}  // namespace crema::cpu
