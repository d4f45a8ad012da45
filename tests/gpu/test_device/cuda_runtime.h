// Stands in for CUDA's header, so that the module's own source builds for the test device. It
// declares only what the module uses, under CUDA's names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __shared__ static  // Blocks run one after another.

struct dim3 {
  // NOLINTNEXTLINE(google-explicit-constructor): CUDA's converts too.
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};
extern dim3 threadIdx, blockIdx, gridDim;

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion,
};
enum cudaMemcpyKind {
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDefault,
  cudaMemcpyDeviceToDevice
};
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal };
inline constexpr unsigned cudaStreamNonBlocking = 1, cudaGraphInstantiateFlagUseNodePriority = 8;
inline constexpr unsigned cudaEventDefault = 0, cudaEventBlockingSync = 1,
                          cudaEventDisableTiming = 2;

using cudaStream_t = struct TestStream*;
using cudaEvent_t = struct TestEvent*;
using cudaGraph_t = struct TestGraph*;
using cudaGraphExec_t = cudaGraph_t;

struct cudaDeviceProp {
  const char* name;
  int major, minor, multiProcessorCount, regsPerBlock, warpSize, maxThreadsPerBlock;
  size_t totalGlobalMem, sharedMemPerBlock;
};
struct cudaFuncAttributes {
  int ptxVersion;
};
enum cudaLaunchAttributeID { cudaLaunchAttributeProgrammaticStreamSerialization };
struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  struct {
    int programmaticStreamSerializationAllowed;
  } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

const char* cudaGetErrorString(cudaError_t error);
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu);
inline cudaError_t cudaSetDevice(int /*gpu*/) { return cudaSuccess; }

cudaError_t cudaMalloc(void** data, size_t bytes);
cudaError_t cudaFree(void* data);
cudaError_t cudaMallocHost(void** data, size_t bytes);
cudaError_t cudaFreeHost(void* data);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream);

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}

void __syncthreads();

namespace test_device {

// Finds the code of the build that the card can load.
cudaError_t LoadKernels(cudaFuncAttributes* attributes);
// Queues host code that may touch device memory.
void Enqueue(cudaStream_t stream, std::function<void()> work);
// Calls `thread` as each thread of each block.
void RunGrid(dim3 blocks, dim3 threads, const std::function<void()>& thread);
// A warp shuffle: each thread gives a value, and gets that of the lane whose number is its own XOR
// `mask`.
uint64_t Exchange(uint64_t value, int mask);

}  // namespace test_device

template <class T>
T __shfl_xor_sync(unsigned /*lanes*/, T value, int mask) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = test_device::Exchange(bits, mask);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  const dim3 blocks = config->gridDim, threads = config->blockDim;
  if (blocks.x == 0 || blocks.y == 0 || blocks.x > INT32_MAX || blocks.y > UINT16_MAX) {
    return cudaErrorInvalidValue;
  }
  test_device::Enqueue(config->stream, [=] {
    test_device::RunGrid(blocks, threads, [&] { kernel(arguments...); });
  });
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel /*kernel*/) {
  return test_device::LoadKernels(attributes);
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel /*kernel*/,
                                                          int /*threads*/, size_t /*shared*/) {
  *blocks = 1;
  return cudaSuccess;
}
