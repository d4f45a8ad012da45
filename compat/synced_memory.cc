#include "caffe/syncedmem.hpp"
#include "compat/blob_state.h"
#include "compat/mode.h"

namespace caffe {

SyncedMemory::SyncedMemory(size_t size) : padding_(-size % sizeof(float)) {
  const crema::Shape shape{static_cast<int64_t>((size + padding_) / sizeof(float))};
  state_ = detail::BlobState::Alone(detail::DeviceForBlob(), crema::DType::kFloat32, shape);
}

const void* SyncedMemory::cpu_data() { return state_->ReadHost(is_diff_); }
void* SyncedMemory::mutable_cpu_data() { return state_->WriteHost(is_diff_); }
const void* SyncedMemory::gpu_data() { return state_->ReadGpu(is_diff_); }
void* SyncedMemory::mutable_gpu_data() { return state_->WriteGpu(is_diff_); }

void SyncedMemory::set_cpu_data(void* data) {
  is_diff_ ? state_->Touched().diff().BorrowHost(CHECK_NOTNULL(data))
           : state_->BorrowHost(data, nullptr);
}

void SyncedMemory::set_gpu_data(void* data) {
  state_->RequireGpu();
  is_diff_ ? state_->Touched().diff().BorrowDevice(CHECK_NOTNULL(data)) : state_->BorrowGpu(data);
}

SyncedMemory::SyncedHead SyncedMemory::head() const {
  using Newest = crema::Storage::Newest;
  const std::optional<Newest> newest = state_->TouchedStorage(is_diff_).newest();
  if (!newest) return UNINITIALIZED;
  return newest == Newest::kBoth ? SYNCED : newest == Newest::kHost ? HEAD_AT_CPU : HEAD_AT_GPU;
}

size_t SyncedMemory::size() const { return state_->blob().data().bytes() - padding_; }

}  // namespace caffe
