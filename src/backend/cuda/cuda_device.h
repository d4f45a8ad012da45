#pragma once

#include <mutex>
#include <vector>

#include "backend/cuda/status.h"
#include "backend/device.h"
#include "backend/device_options.h"

namespace crema::cuda {

class Blas;
class Cudnn;
class PlanChooser;
class Uploader;

// One GPU. Work is queued on its main stream, or on a side stream inside OnSideStream.
class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const DeviceOptions& options);
  ~CudaDevice() override;

  const DeviceOptions& options() const { return options_; }
  int multiprocessors() const { return multiprocessors_; }
  // Whether a kernel may start while the previous one ends. See AwaitEarlierKernels.
  bool launches_early() const { return launches_early_; }
  // The stream that work is being queued on. This also makes the GPU the calling thread's current
  // one.
  cudaStream_t stream() const;
  // Makes this GPU the calling thread's current one, for threads that do not queue work.
  void MakeCurrent() const;
  Cudnn& cudnn() { return *cudnn_; }
  PlanChooser& plans() { return *plans_; }

  // Marks the results of the queued work as invalid. Any thread may call this.
  void MarkFailed(const std::string& reason);
  // Throws the reason given to MarkFailed, if any. Synchronize and Download check this too.
  void RequireNotFailed();

  std::string name() const override { return name_; }
  bool is_host() const override { return false; }

  void Upload(void* to, const void* host, size_t bytes) override;
  void Download(void* host, const void* from, size_t bytes) override;
  void Zero(void* data, size_t bytes) override;
  void Synchronize() override;
  void* Scratch(size_t bytes) override { return lane_->scratch.Reserve(*this, bytes); }

  void Launch(const KernelCall& call) override;
  void Multiply(const MatrixProduct& product) override;
  void OnSideStream(const std::function<void()>& queue) override;
  void JoinSideStream() override;

  std::unique_ptr<ConvolutionOp> TunedConvolution(const ConvolutionSpec& spec) override;
  std::unique_ptr<NormalizationOp> TunedNormalization(const NormalizationSpec& spec) override;
  std::unique_ptr<PoolingOp> TunedPooling(const PoolingSpec& spec) override;
  bool TunedConvert(const Tensor& from, Format format, Destination to) override;
  bool TunedStages(std::span<const PointwiseStage> stages,
                   const PointwiseOperands& operands) override;
  std::shared_ptr<Reducer> TunedReducer(Group& group) override;

  std::unique_ptr<Feed> MakeFeed(int slots, size_t bytes) override;
  std::unique_ptr<Recording> Record(const std::function<void()>& queue) override;

 private:
  // A stream, with the cuBLAS handle and the scratch memory that belong to it.
  struct Lane {
    cudaStream_t stream = nullptr;
    std::unique_ptr<Blas> blas;
    Buffer scratch;
  };

  void Use(Lane& lane);
  void Drain();
  void SetRecording(bool is_recording);
  void* Allocate(size_t bytes) override;
  void Free(void* data) override;

  DeviceOptions options_;
  std::string name_;
  int multiprocessors_ = 0;
  bool launches_early_ = false;
  std::mutex failure_mutex_;
  std::string failure_;
  std::mutex recording_mutex_;  // Any thread may free a buffer.
  bool is_recording_ = false;
  std::vector<void*> unfreed_;  // Released during a recording, and freed after it.
  // The streams are declared before all buffers, because freeing a buffer waits for them.
  Stream main_stream_, side_stream_;
  Lane main_, side_;
  Lane* lane_ = &main_;
  Event forked_, side_finished_;
  bool has_side_work_ = false;
  std::unique_ptr<Uploader> uploader_;
  std::unique_ptr<Cudnn> cudnn_;
  std::unique_ptr<PlanChooser> plans_;
};

}  // namespace crema::cuda
