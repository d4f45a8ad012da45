#pragma once

#include "backend/cpu/matrix/multiply.h"
#include "backend/cpu/thread_pool.h"
#include "backend/device.h"

namespace crema::cpu {

// The host's cores. Tuned operations take float32 values in the channels-last layout, and
// everything else runs the reference operations.
class CpuDevice final : public Device {
 public:
  // If `threads` is 0, the device uses DefaultThreadCount() threads.
  CpuDevice(int threads, bool tuned);

  ThreadPool& pool() { return pool_; }

  // Scratch memory for each thread, separate from that of Scratch. A thread's part keeps its
  // address from one operation to the next, and so stays in that core's cache.
  struct Workspaces {
    float* first;
    int64_t stride;
    float* operator[](int thread) const { return first + thread * stride; }
  };
  Workspaces ThreadScratch(int64_t floats);

  std::string name() const override { return "the CPU"; }
  bool is_host() const override { return true; }

  void Upload(void* to, const void* host, size_t bytes) override;
  void Download(void* host, const void* from, size_t bytes) override;
  void Zero(void* data, size_t bytes) override;
  void Synchronize() override {}
  void* Scratch(size_t bytes) override { return scratch_.Reserve(*this, bytes); }

  void Launch(const KernelCall& call) override;
  void Multiply(const MatrixProduct& product) override;

  std::unique_ptr<ConvolutionOp> TunedConvolution(const ConvolutionSpec& spec) override;
  std::unique_ptr<NormalizationOp> TunedNormalization(const NormalizationSpec& spec) override;
  std::unique_ptr<PoolingOp> TunedPooling(const PoolingSpec& spec) override;
  bool TunedConvert(const Tensor& from, Format format, Destination to) override;
  bool TunedStages(std::span<const PointwiseStage> stages,
                   const PointwiseOperands& operands) override;

  std::unique_ptr<Feed> MakeFeed(int slots, size_t bytes) override;
  std::unique_ptr<Recording> Record(const std::function<void()>&) override { return nullptr; }

 private:
  void* Allocate(size_t bytes) override;
  void Free(void* data) override;

  ThreadPool pool_;
  Buffer scratch_, thread_scratch_;
  TunedMultiplier multiplier_{*this};
};

}  // namespace crema::cpu
