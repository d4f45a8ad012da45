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

// One GPU, with a stream for its queue and a side stream.
class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const DeviceOptions& options);
  ~CudaDevice() override;

  const DeviceOptions& options() const { return options_; }
  int multiprocessors() const { return multiprocessors_; }
  bool launches_early() const { return launches_early_; }
  // The stream that work is being queued on. This also makes the GPU the calling thread's current
  // one.
  cudaStream_t stream() const;
  // Only the latter, for threads that do not queue work.
  void MakeCurrent() const;
  Cudnn& cudnn() { return *cudnn_; }
  PlanChooser& plans() { return *plans_; }

  // Gives up on the queued work, whose results are then void. Any thread may call it.
  void MarkFailed(const std::string& reason);
  // Throws that reason, as every wait does from then on.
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
  std::vector<void*> unfreed_;
  Stream main_stream_, side_stream_;  // Before all buffers, since freeing one waits for them.
  Lane main_, side_;
  Lane* lane_ = &main_;
  Event forked_, side_finished_;
  bool has_side_work_ = false;
  std::unique_ptr<Uploader> uploader_;
  std::unique_ptr<Cudnn> cudnn_;
  std::unique_ptr<PlanChooser> plans_;
};

}  // namespace crema::cuda
