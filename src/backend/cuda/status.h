// Turns CUDA's status codes into errors, and wraps its handles in smart pointers.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <type_traits>

#include "core/check.h"

namespace crema::cuda {

inline void Check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, or a later check would report it again.
  Fail("CUDA cannot ", action, ": ", cudaGetErrorString(status));
}

// The widest load of crema's kernels, and the alignment that cuDNN is promised for every tensor.
inline constexpr size_t kAlignment = 16;

inline bool IsAligned(const void* data) {
  return reinterpret_cast<uintptr_t>(data) % kAlignment == 0;
}

// This check can fail only for memory that a program has lent to a blob.
inline void RequireAligned(std::initializer_list<const void*> operands) {
  Require(std::all_of(operands.begin(), operands.end(), IsAligned),
          "an operand in GPU memory is not aligned to ", kAlignment, " bytes");
}

template <auto kDestroy>
struct Destroy {
  template <class Handle>
  void operator()(Handle handle) const {
    kDestroy(handle);
  }
};
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Pinned = Owned<void*, cudaFreeHost>;

inline Pinned MakePinned(size_t bytes) {
  void* data = nullptr;
  Check(cudaMallocHost(&data, bytes), "pin host memory");
  return Pinned(data);
}

// Of two streams with work ready, the one with the lower `priority` goes first.
inline Stream MakeStream(int priority = 0) {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority), "create a stream");
  return Stream(stream);
}

// With the default flags, a thread that waits for the event sleeps instead of spinning.
inline Event MakeEvent(unsigned flags = cudaEventDisableTiming | cudaEventBlockingSync) {
  cudaEvent_t event = nullptr;
  Check(cudaEventCreateWithFlags(&event, flags), "create an event");
  return Event(event);
}

inline void Record(const Event& event, cudaStream_t stream) {
  Check(cudaEventRecord(event.get(), stream), "record an event");
}

// Later work on `stream` waits for the event's last Record, if there has been one.
inline void Await(const Event& event, cudaStream_t stream) {
  Check(cudaStreamWaitEvent(stream, event.get(), 0), "order two streams");
}

inline void AwaitOnHost(const Event& event) {
  Check(cudaEventSynchronize(event.get()), "finish its work");
}

}  // namespace crema::cuda
