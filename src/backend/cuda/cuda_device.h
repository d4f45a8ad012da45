#pragma once

#include "backend/cuda/status.h"
#include "backend/device.h"
#include "backend/device_options.h"

namespace crema::cuda {

class Blas;
class Cudnn;
class PlanChooser;

// One GPU, and one stream of work on it.
class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const DeviceOptions& options);
  ~CudaDevice() override;

  const DeviceOptions& options() const { return options_; }
  int multiprocessors() const { return multiprocessors_; }
  // It also makes this the calling thread's current GPU.
  cudaStream_t stream() const;
  Cudnn& cudnn() { return *cudnn_; }
  PlanChooser& plans() { return *plans_; }

  std::string name() const override { return name_; }
  bool is_host() const override { return false; }

  void Upload(void* to, const void* host, size_t bytes) override;
  void Download(void* host, const void* from, size_t bytes) override;
  void Zero(void* data, size_t bytes) override;
  void Synchronize() override;
  void* Scratch(size_t bytes) override { return scratch_.Reserve(*this, bytes); }

  void Launch(const KernelCall& call) override;
  void Multiply(const MatrixProduct& product) override;

  std::unique_ptr<ConvolutionOp> TunedConvolution(const ConvolutionSpec& spec) override;
  std::unique_ptr<NormalizationOp> TunedNormalization(const NormalizationSpec& spec) override;
  std::unique_ptr<PoolingOp> TunedPooling(const PoolingSpec& spec) override;
  bool TunedConvert(const Tensor& from, Format format, Destination to) override;

  std::unique_ptr<Feed> MakeFeed(int slots, size_t bytes) override;
  std::unique_ptr<Recording> Record(const std::function<void()>& queue) override;

 private:
  void* Allocate(size_t bytes) override;
  void Free(void* data) override;

  DeviceOptions options_;
  std::string name_;
  int multiprocessors_ = 0;
  Stream stream_;
  std::unique_ptr<Blas> blas_;
  std::unique_ptr<Cudnn> cudnn_;
  std::unique_ptr<PlanChooser> plans_;
  Buffer scratch_;
};

}  // namespace crema::cuda
