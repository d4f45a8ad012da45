#include "backend/cuda/uploader.h"

#include <algorithm>
#include <cstring>

namespace crema::cuda {

Uploader::Uploader() : ring_(MakePinned(kChunks * kChunkBytes)) {
  for (Event& event : sent_) event = MakeEvent();
}

void Uploader::Upload(void* to, const void* host, size_t bytes, cudaStream_t stream) {
  for (size_t done = 0; done < bytes; done += kChunkBytes, next_ = (next_ + 1) % kChunks) {
    const size_t size = std::min(kChunkBytes, bytes - done);
    std::byte* chunk = static_cast<std::byte*>(ring_.get()) + next_ * kChunkBytes;
    AwaitOnHost(sent_[next_]);
    std::memcpy(chunk, static_cast<const std::byte*>(host) + done, size);
    Check(cudaMemcpyAsync(static_cast<std::byte*>(to) + done, chunk, size, cudaMemcpyHostToDevice,
                          stream),
          "copy to the GPU");
    Record(sent_[next_], stream);
  }
}

}  // namespace crema::cuda
