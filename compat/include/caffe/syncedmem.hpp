#pragma once

#include "caffe/common.hpp"

namespace caffe {
namespace detail {
class BlobState;
}

inline void CaffeMallocHost(void** memory, size_t bytes, bool* is_pinned) {
  *memory = CHECK_NOTNULL(std::malloc(std::max<size_t>(bytes, 1)));
  *is_pinned = false;
}
inline void CaffeFreeHost(void* memory, bool /*is_pinned*/) { std::free(memory); }

// Bytes that start as zeros, and are copied between the host and the GPU when the other side has
// written them. The object either owns its bytes, or is a view of a blob's data or diff.
class SyncedMemory {
 public:
  enum SyncedHead { UNINITIALIZED, HEAD_AT_CPU, HEAD_AT_GPU, SYNCED };

  SyncedMemory() : SyncedMemory(0) {}
  explicit SyncedMemory(size_t size);
  SyncedMemory(std::shared_ptr<detail::BlobState> state, bool is_diff)
      : state_(std::move(state)), is_diff_(is_diff) {}
  SyncedMemory(const SyncedMemory&) = delete;
  SyncedMemory& operator=(const SyncedMemory&) = delete;

  const void* cpu_data();
  void* mutable_cpu_data();
  void set_cpu_data(void* data);

  // These throw unless the memory is on a GPU.
  const void* gpu_data();
  void* mutable_gpu_data();
  void set_gpu_data(void* data);
  template <typename Stream>
  void async_gpu_push(const Stream& /*stream*/) {
    gpu_data();
  }

  SyncedHead head() const;
  size_t size() const;

 private:
  std::shared_ptr<detail::BlobState> state_;
  bool is_diff_ = false;
  size_t padding_ = 0;  // The bytes that round the size up to a whole number of floats.
};

}  // namespace caffe
