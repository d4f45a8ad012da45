#include "backend/cuda/cuda_device.h"

#include "backend/cuda/blas.h"
#include "backend/cuda/convolution/plan_chooser.h"
#include "backend/cuda/cudnn/cudnn.h"
#include "backend/cuda/kernels/epilogue.h"
#include "backend/cuda/kernels/kernel_table.h"
#include "backend/cuda/operations.h"
#include "backend/cuda/uploader.h"
#include "core/speed_ups.h"

namespace crema::cuda {
namespace {

void RequireCapable(const cudaDeviceProp& card, Precision precision) {
  Require(card.major * 10 + card.minor >= 75, "it has compute capability ", card.major, '.',
          card.minor, ", and CUDA 13 needs 7.5");
  Require(card.major >= 8 || precision != Precision::kBFloat16,
          "bf16 needs compute capability 8.0; use fp16");
}

}  // namespace

CudaDevice::CudaDevice(const DeviceOptions& options) : Device(options.optimize), options_(options) {
  cudaDeviceProp properties{};
  Check(cudaSetDevice(*options.gpu), "use the GPU");
  Check(cudaGetDeviceProperties(&properties, *options.gpu), "read the GPU's properties");
  name_ = Text("GPU ", *options.gpu, " (", properties.name, ')');
  multiprocessors_ = properties.multiProcessorCount;
  WithErrorContext("no usable GPU: " + name_, [&] {
    RequireCapable(properties, options.precision);
    launches_early_ = LoadKernels() >= 90;
  });
  launches_early_ &= IsEnabled(SpeedUp::kEarlyLaunch);
  // The side stream fills the gaps that the main stream leaves.
  main_stream_ = MakeStream(/*priority=*/-1);
  side_stream_ = MakeStream();
  main_ = {main_stream_.get(), std::make_unique<Blas>(*this, main_stream_.get())};
  side_ = {side_stream_.get(), std::make_unique<Blas>(*this, side_stream_.get())};
  forked_ = MakeEvent();
  side_finished_ = MakeEvent();
  uploader_ = std::make_unique<Uploader>();
  cudnn_ = Cudnn::Create();
  Use(main_);
  plans_ = std::make_unique<PlanChooser>(*this);
}

CudaDevice::~CudaDevice() { Drain(); }

void CudaDevice::Drain() {
  cudaStreamSynchronize(main_stream_.get());
  cudaStreamSynchronize(side_stream_.get());
}

void CudaDevice::MakeCurrent() const { Check(cudaSetDevice(*options_.gpu), "use the GPU"); }

cudaStream_t CudaDevice::stream() const {
  MakeCurrent();
  return lane_->stream;
}

void CudaDevice::Use(Lane& lane) {
  lane_ = &lane;
  cudnn_->UseStream(stream());
}

void CudaDevice::OnSideStream(const std::function<void()>& queue) {
  JoinSideStream();
  cuda::Record(forked_, stream());
  Await(forked_, side_.stream);
  Use(side_);
  try {
    queue();
  } catch (...) {
    Use(main_);
    throw;
  }
  cuda::Record(side_finished_, stream());
  has_side_work_ = true;
  Use(main_);
}

void CudaDevice::JoinSideStream() {
  if (std::exchange(has_side_work_, false)) Await(side_finished_, stream());
}

void* CudaDevice::Allocate(size_t bytes) {
  MakeCurrent();
  void* data = nullptr;
  const cudaError_t status = cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  Check(status, "allocate memory");
  return data;
}

// Freeing waits for the streams, which would invalidate a recording in progress. In that case the
// memory is freed when the recording ends.
void CudaDevice::Free(void* data) {
  const std::lock_guard lock(recording_mutex_);
  if (is_recording_) return unfreed_.push_back(data);
  cudaSetDevice(*options_.gpu);
  Drain();  // Queued work may still use it.
  cudaFree(data);
}

void CudaDevice::SetRecording(bool is_recording) {
  std::unique_lock lock(recording_mutex_);
  is_recording_ = is_recording;
  const std::vector<void*> unfreed = std::exchange(unfreed_, {});
  lock.unlock();
  for (void* data : unfreed) Free(data);
}

void CudaDevice::MarkFailed(const std::string& reason) {
  const std::lock_guard lock(failure_mutex_);
  failure_ = reason;
}

void CudaDevice::RequireNotFailed() {
  const std::lock_guard lock(failure_mutex_);
  Require(failure_.empty(), failure_);
}

void CudaDevice::Upload(void* to, const void* host, size_t bytes) {
  uploader_->Upload(to, host, bytes, stream());
}

void CudaDevice::Download(void* host, const void* from, size_t bytes) {
  JoinSideStream();
  Check(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDeviceToHost, stream()), "copy from the GPU");
  Synchronize();
}

void CudaDevice::Zero(void* data, size_t bytes) {
  Check(cudaMemsetAsync(data, 0, bytes, stream()), "clear memory");
}

void CudaDevice::Synchronize() {
  JoinSideStream();
  Check(cudaStreamSynchronize(stream()), "finish its work");
  RequireNotFailed();
}

void CudaDevice::Launch(const KernelCall& call) { FindKernel(call.type)(*this, call); }

void CudaDevice::Multiply(const MatrixProduct& product) { lane_->blas->Multiply(product); }

std::unique_ptr<ConvolutionOp> CudaDevice::TunedConvolution(const ConvolutionSpec& spec) {
  return spec.engine == Engine::kOwn ? nullptr : MakeConvolution(*this, spec);
}

std::unique_ptr<NormalizationOp> CudaDevice::TunedNormalization(const NormalizationSpec& spec) {
  if (spec.engine == Engine::kCudnn) {
    if (auto op = MakeCudnnNormalization(*this, spec)) return op;
  }
  return MakeNormalization(*this, spec);
}

std::unique_ptr<PoolingOp> CudaDevice::TunedPooling(const PoolingSpec& spec) {
  return MakePooling(*this, spec);
}

bool CudaDevice::TunedConvert(const Tensor& from, Format format, Destination to) {
  return Transpose(*this, from, format, to);
}

// Each stage runs as one kernel. An activation that is not a rectifier takes a second kernel.
bool CudaDevice::TunedStages(Stages stages, const PointwiseOperands& operands) {
  const auto is_aligned = [](const PointwiseStage& s) {
    return IsAligned(s.gate) && IsAligned(s.addend);
  };
  if (operands.maps.layout != Layout::kChannelsLast || !IsAligned(operands.x) ||
      !IsAligned(operands.y) || !std::ranges::all_of(stages, is_aligned)) {
    return false;
  }
  PointwiseOperands o = operands;
  for (const PointwiseStage& stage : stages) {
    if (!stage.only_activates() || (!stage.activation && o.x != o.y)) {
      LaunchStage(*this, stage, stage.rectifier(), o);
      o = o.Result();
    }
    if (const Activation* left = stage.only_activates() ? stage.activation : stage.function()) {
      Activate(*this, *left, o);
      o = o.Result();
    }
  }
  return true;
}

std::unique_ptr<Feed> CudaDevice::MakeFeed(int slots, size_t bytes) {
  return cuda::MakeFeed(*this, slots, bytes);
}

std::unique_ptr<Recording> CudaDevice::Record(const std::function<void()>& queue) {
  if (!tuned() || !IsEnabled(SpeedUp::kGraphs)) return nullptr;
  SetRecording(true);
  const auto end = [](CudaDevice* device) { device->SetRecording(false); };
  const std::unique_ptr<CudaDevice, decltype(end)> ends_recording(this, end);
  return RecordGraph(*this, queue);
}

}  // namespace crema::cuda
