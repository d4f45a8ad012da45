#include <string_view>

#include "backend/cuda/cuda_device.h"
#include "backend/cuda/cudnn/cudnn.h"
#include "backend/gpu_module.h"

namespace crema::cuda {
namespace {

class CudaModule final : public GpuModule {
 public:
  int Count() const override {
    int count = 0;  // Without a driver, CUDA does not write the count.
    const cudaError_t status = cudaGetDeviceCount(&count);
    Require(status != cudaErrorInsufficientDriver,
            "no usable GPU: NVIDIA's driver is missing, or older than CUDA 13 needs");
    Require(status == cudaSuccess, "no usable GPU: ", cudaGetErrorString(status));
    return count;
  }

  // The names are those that Caffe prints.
  Properties Describe(int gpu) const override {
    RequirePresent(gpu);
    cudaDeviceProp p{};
    Check(cudaGetDeviceProperties(&p, gpu), "read the GPU's properties");
    return {{"Device id", Text(gpu)},
            {"Major revision number", Text(p.major)},
            {"Minor revision number", Text(p.minor)},
            {"Name", p.name},
            {"Total global memory", Text(p.totalGlobalMem)},
            {"Total shared memory per block", Text(p.sharedMemPerBlock)},
            {"Total registers per block", Text(p.regsPerBlock)},
            {"Warp size", Text(p.warpSize)},
            {"Maximum threads per block", Text(p.maxThreadsPerBlock)},
            {"Number of multiprocessors", Text(p.multiProcessorCount)},
            {"cuDNN version", Cudnn::Version()}};
  }

  std::shared_ptr<Device> Open(const DeviceOptions& options) const override {
    RequirePresent(*options.gpu);
    return std::make_shared<CudaDevice>(options);
  }

  void AwaitDefaultStream(int gpu) const override {
    Check(cudaSetDevice(gpu), "use the GPU");
    Check(cudaStreamSynchronize(nullptr), "finish the program's own work");
  }

  void CopyAnywhere(void* to, const void* from, size_t bytes) const override {
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, nullptr), "copy memory");
    Check(cudaStreamSynchronize(nullptr), "copy memory");
  }

 private:
  void RequirePresent(int gpu) const {
    const int count = Count();
    Require(gpu >= 0 && gpu < count, "there is no GPU ", gpu, "; this machine has ", count,
            ", numbered from 0");
  }
};

}  // namespace
}  // namespace crema::cuda

const crema::GpuModule* CremaGpuModule(const char* version) {
  static const crema::cuda::CudaModule module;
  return std::string_view(version) == CREMA_VERSION ? &module : nullptr;
}
