#include "backend/cuda/cuda_device.h"

#include "backend/cuda/blas.h"
#include "backend/cuda/cudnn/cudnn.h"
#include "backend/cuda/kernel_table.h"
#include "backend/cuda/operations.h"
#include "backend/cuda/plan_chooser.h"

namespace crema::cuda {

CudaDevice::CudaDevice(const DeviceOptions& options) : Device(options.optimize), options_(options) {
  cudaDeviceProp properties{};
  Check(cudaSetDevice(*options.gpu), "use the GPU");
  Check(cudaGetDeviceProperties(&properties, *options.gpu), "read the GPU's properties");
  name_ = Text("GPU ", *options.gpu, " (", properties.name, ')');
  multiprocessors_ = properties.multiProcessorCount;
  launches_early_ = KernelArchitecture() >= 90;
  Require(KernelArchitecture() > 0, "no usable GPU: ", name_, " has compute capability ",
          properties.major, '.', properties.minor,
          ", which this build lacks; configure with -DCREMA_ALL_GPUS=ON");
  // What is aside fills the gaps that the main stream leaves.
  main_stream_ = MakeStream(/*priority=*/-1);
  aside_stream_ = MakeStream();
  main_ = {main_stream_.get(), std::make_unique<Blas>(*this, main_stream_.get())};
  aside_ = {aside_stream_.get(), std::make_unique<Blas>(*this, aside_stream_.get())};
  forked_ = MakeEvent();
  finished_aside_ = MakeEvent();
  cudnn_ = Cudnn::Create();
  Use(main_);
  plans_ = std::make_unique<PlanChooser>(*this);
}

CudaDevice::~CudaDevice() { Drain(); }

void CudaDevice::Drain() {
  cudaStreamSynchronize(main_stream_.get());
  cudaStreamSynchronize(aside_stream_.get());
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

void CudaDevice::Aside(const std::function<void()>& queue) {
  Rejoin();
  cuda::Record(forked_, stream());
  Await(forked_, aside_.stream);
  Use(aside_);
  try {
    queue();
  } catch (...) {
    Use(main_);
    throw;
  }
  cuda::Record(finished_aside_, stream());
  has_work_aside_ = true;
  Use(main_);
}

void CudaDevice::Rejoin() {
  if (std::exchange(has_work_aside_, false)) Await(finished_aside_, stream());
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

void CudaDevice::Free(void* data) {
  Drain();  // Queued work may still use it.
  cudaFree(data);
}

// CUDA has staged pageable memory by the time the call returns.
void CudaDevice::Upload(void* to, const void* host, size_t bytes) {
  Check(cudaMemcpyAsync(to, host, bytes, cudaMemcpyHostToDevice, stream()), "copy to the GPU");
}

void CudaDevice::Download(void* host, const void* from, size_t bytes) {
  Rejoin();
  Check(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDeviceToHost, stream()), "copy from the GPU");
  Synchronize();
}

void CudaDevice::Zero(void* data, size_t bytes) {
  Check(cudaMemsetAsync(data, 0, bytes, stream()), "clear memory");
}

void CudaDevice::Synchronize() {
  Rejoin();
  Check(cudaStreamSynchronize(stream()), "finish its work");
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

std::unique_ptr<Feed> CudaDevice::MakeFeed(int slots, size_t bytes) {
  return cuda::MakeFeed(*this, slots, bytes);
}

std::unique_ptr<Recording> CudaDevice::Record(const std::function<void()>& queue) {
  return tuned() ? RecordGraph(*this, queue) : nullptr;
}

}  // namespace crema::cuda
