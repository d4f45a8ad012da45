#pragma once

#include <array>

#include "backend/cuda/status.h"

namespace crema::cuda {

// Copies host memory to the GPU through a ring of pinned chunks, so that the caller may reuse its
// memory at once. A direct copy would not be safe: a program may lend a blob pinned memory, which
// CUDA reads only when the queued copy runs.
class Uploader {
 public:
  Uploader();

  // Blocks only if every chunk of the ring is still waiting to be copied.
  void Upload(void* to, const void* host, size_t bytes, cudaStream_t stream);

 private:
  static constexpr size_t kChunks = 16, kChunkBytes = 1 << 20;

  Pinned ring_;
  std::array<Event, kChunks> sent_;
  size_t next_ = 0;
};

}  // namespace crema::cuda
