#include "backend/cpu/cpu_device.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "backend/cpu/blas.h"
#include "backend/cpu/convolution/merged_groups.h"
#include "backend/cpu/convolution/tuned_convolution.h"
#include "backend/cpu/matrix/transpose.h"
#include "backend/cpu/normalization/tuned_normalization.h"
#include "backend/cpu/partition.h"
#include "backend/cpu/pointwise/stages.h"
#include "backend/cpu/pooling/tuned_pooling.h"
#include "backend/cpu/thread_count.h"
#include "core/host/instruction_sets.h"
#include "core/host/memory.h"

namespace crema::cpu {
namespace {

// Less work than this costs more to hand to a thread than to do.
constexpr int64_t kValuesPerTask = 16384, kZerosPerTask = 1 << 17;

bool Covers(DType dtype, const FeatureMaps& maps) {
  return dtype == DType::kFloat32 && maps.count() > 0 && maps.is_channels_last();
}

template <class Spec>
bool CoversWindow(const Spec& spec) {
  return Covers(spec.format.dtype, spec.input()) && Covers(spec.format.dtype, spec.output()) &&
         !IsSparse(spec.window);
}

// A feed that copies nothing, because the CPU's kernels read a batch straight from its host buffer.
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
    : Device(tuned), pool_(threads > 0 ? threads : DefaultThreadCount()) {
  // The tuned kernels follow CREMA_DISABLE as the portable ones do.
  static std::once_flag once;
  const bool has_avx512 = InstructionSets::OfHost().avx512;
  if (!has_avx512) std::call_once(once, hwy::DisableTargets, HWY_AVX3);
}

void* CpuDevice::Allocate(size_t bytes) { return AllocateHost(bytes); }
void CpuDevice::Free(void* data) { FreeHost{}(data); }

void CpuDevice::Upload(void* to, const void* host, size_t bytes) { std::memcpy(to, host, bytes); }
void CpuDevice::Download(void* host, const void* from, size_t bytes) {
  std::memcpy(host, from, bytes);
}

void CpuDevice::Zero(void* data, size_t bytes) {
  const auto count = static_cast<int64_t>(bytes);
  const int64_t tasks = std::clamp<int64_t>(count / kZerosPerTask, 1, pool_.size());
  pool_.Run(tasks, [&](int64_t task, int) {
    const Range part = PartOf(count, task, tasks, kFloatsPerLine * sizeof(float));
    std::memset(static_cast<std::byte*>(data) + part.begin, 0, part.size());
  });
}

CpuDevice::Workspaces CpuDevice::ThreadScratch(int64_t floats) {
  const size_t threads = pool_.size();
  thread_scratch_.Reserve(*this, threads * RoundUp(floats, kFloatsPerLine) * sizeof(float));
  return {thread_scratch_.as<float>(),
          static_cast<int64_t>(thread_scratch_.bytes() / sizeof(float) / threads)};
}

void CpuDevice::Launch(const KernelCall& call) {
  const int64_t most = std::min<int64_t>(call.count, 4 * pool_.size());
  const int64_t tasks = std::clamp<int64_t>(call.count * call.cost / kValuesPerTask, 1, most);
  pool_.Run(tasks, [&](int64_t task, int) {
    call.run_on_host(call.kernel, call.count * task / tasks, call.count * (task + 1) / tasks);
  });
}

void CpuDevice::Multiply(const MatrixProduct& product) {
  if (tuned() && product.dtype == DType::kFloat32) {
    multiplier_.Multiply(product);
  } else {
    BlasMultiply(pool_, product);
  }
}

std::unique_ptr<ConvolutionOp> CpuDevice::TunedConvolution(const ConvolutionSpec& spec) {
  if (!CoversWindow(spec)) return nullptr;
  const ConvolutionSpec merged = WithMergedGroups(spec);
  auto op = MakeConvolution(*this, merged, ChooseMethods(merged, pool_.size()));
  return merged.groups == spec.groups ? std::move(op) : MergeGroups(*this, spec, std::move(op));
}

std::unique_ptr<NormalizationOp> CpuDevice::TunedNormalization(const NormalizationSpec& spec) {
  return Covers(spec.dtype, spec.maps) ? MakeNormalization(*this, spec) : nullptr;
}

std::unique_ptr<PoolingOp> CpuDevice::TunedPooling(const PoolingSpec& spec) {
  if (!CoversWindow(spec)) return nullptr;
  return MakePooling(*this, spec);
}

bool CpuDevice::TunedConvert(const Tensor& from, Format format, Destination to) {
  const FeatureMaps maps = from.maps();
  if (from.dtype != DType::kFloat32 || format.dtype != DType::kFloat32) return false;
  if (from.layout == format.layout || maps.channels == 1 || maps.positions == 1) return false;
  const int64_t channels = maps.channels, positions = maps.positions;
  if (from.layout == Layout::kNchw) {
    TransposeMatrices(pool_, maps.batch,
                      {channels, positions, from.as<float>(), positions, to.as<float>(),
                       maps.WithStride(to.pixel_stride).stride()});
  } else {
    TransposeMatrices(
        pool_, maps.batch,
        {positions, channels, from.as<float>(), maps.stride(), to.as<float>(), positions});
  }
  return true;
}

// Declines a lone activation of dense values, since its own kernel is quickest on one long row.
bool CpuDevice::TunedStages(Stages stages, const PointwiseOperands& o) {
  const bool is_dense = o.maps.pixel_stride == 0 && o.y_stride == 0;
  if (!Covers(o.dtype, o.maps) || o.maps.layout != Layout::kChannelsLast ||
      (is_dense && stages.size() == 1 && stages[0].only_activates())) {
    return false;
  }
  ApplyToTensor(pool_, stages, o);
  return true;
}

std::unique_ptr<Feed> CpuDevice::MakeFeed(int slots, size_t bytes) {
  return std::make_unique<HostFeed>(*this, slots, bytes);
}

}  // namespace crema::cpu
