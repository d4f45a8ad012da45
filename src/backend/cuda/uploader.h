#pragma once

#include <array>

#include "backend/cuda/status.h"

namespace crema::cuda {

// Copies host memory to the GPU through a ring of pinned chunks, so that the caller may reuse it at
// once. CUDA itself reads pinned memory only when the copy runs, and a program may lend a blob
// that.
class Uploader {
 public:
  Uploader();

  // It waits only if the whole ring is still queued.
  void Upload(void* to, const void* host, size_t bytes, cudaStream_t stream);

 private:
  static constexpr size_t kChunks = 16, kChunkBytes = 1 << 20;

  Pinned ring_;
  std::array<Event, kChunks> sent_;
  size_t next_ = 0;
};

}  // namespace crema::cuda
