// The macros and helpers that a layer's source uses, in builds with CUDA and without it.
#pragma once

#include "caffe/detail/checks.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): their arguments are names.
#define NO_GPU LOG(FATAL) << "this was built without CUDA"

// With no CUDA, a layer's GPU functions are its CPU ones, so it works in any net.
#define STUB_GPU_FORWARD(name, function)                                    \
  template <typename Dtype>                                                 \
  void name<Dtype>::function##_gpu(const std::vector<Blob<Dtype>*>& bottom, \
                                   const std::vector<Blob<Dtype>*>& top) {  \
    this->function##_cpu(bottom, top);                                      \
  }
#define STUB_GPU_BACKWARD(name, function)                                     \
  template <typename Dtype>                                                   \
  void name<Dtype>::function##_gpu(const std::vector<Blob<Dtype>*>& top,      \
                                   const std::vector<bool>& propagate_down,   \
                                   const std::vector<Blob<Dtype>*>& bottom) { \
    this->function##_cpu(top, propagate_down, bottom);                        \
  }
#define STUB_GPU(name)            \
  STUB_GPU_FORWARD(name, Forward) \
  STUB_GPU_BACKWARD(name, Backward)
// NOLINTEND(bugprone-macro-parentheses)

// A program that makes no CUDA calls needs neither CUDA's headers nor CPU_ONLY.
#if !defined(CPU_ONLY) && __has_include(<cublas_v2.h>)
#define CREMA_CAFFE_HAS_CUDA

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>

#include <map>

#define CUDA_CHECK(call)                                                                  \
  do {                                                                                    \
    const cudaError_t crema_status = (call);                                              \
    CHECK(crema_status == cudaSuccess) << #call ": " << cudaGetErrorString(crema_status); \
  } while (false)
#define CUBLAS_CHECK(call)                                    \
  do {                                                        \
    const cublasStatus_t crema_status = (call);               \
    CHECK(crema_status == CUBLAS_STATUS_SUCCESS)              \
        << #call ": " << cublasGetStatusString(crema_status); \
  } while (false)
#define CUDA_POST_KERNEL_CHECK CUDA_CHECK(cudaPeekAtLastError())

#if __has_include(<curand.h>)
#include <curand.h>
#define CURAND_CHECK(call) CHECK_EQ((call), CURAND_STATUS_SUCCESS) << #call
#endif

// A grid-stride loop over the indices from 0 to count - 1.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CUDA_KERNEL_LOOP(index, count)                                     \
  for (int index = threadIdx.x + blockDim.x * blockIdx.x; index < (count); \
       index += gridDim.x * blockDim.x)
// NOLINTEND(bugprone-macro-parentheses)

namespace caffe {
namespace detail {

// Returns the thread's handle of that type for the current GPU. It starts as null.
template <typename Handle>
Handle& OfCurrentGpu() {
  thread_local std::map<int, Handle> handles;
  int gpu = 0;
  CUDA_CHECK(cudaGetDevice(&gpu));
  return handles[gpu];
}

}  // namespace detail

inline const char* cublasGetErrorString(cublasStatus_t status) {
  return cublasGetStatusString(status);
}

const int CAFFE_CUDA_NUM_THREADS = 512;
inline int CAFFE_GET_BLOCKS(int threads) {
  return threads / CAFFE_CUDA_NUM_THREADS + (threads % CAFFE_CUDA_NUM_THREADS != 0);
}

}  // namespace caffe
#endif
