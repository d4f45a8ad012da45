#include "compat/blob_state.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "compat/mode.h"
#include "core/check.h"

namespace caffe::detail {

std::shared_ptr<BlobState> BlobState::Alone(const std::shared_ptr<crema::Device>& device,
                                            crema::DType dtype, const crema::Shape& shape) {
  return std::make_shared<BlobState>(std::make_shared<crema::Blob>(device, shape, dtype), device,
                                     /*is_weight=*/false);
}

const void* BlobState::ReadHost(bool is_diff) {
  AwaitProgram(*device_);
  return TouchedStorage(is_diff).ReadHost();
}

void* BlobState::WriteHost(bool is_diff) {
  AwaitProgram(*device_);
  return is_diff ? Touched().diff().WriteHost() : WritableOnHost();
}

const void* BlobState::ReadGpu(bool is_diff) {
  RequireGpu();
  if (!is_diff) NoticeWrites();
  return Ready(TouchedStorage(is_diff).ReadDevice());
}

void* BlobState::WriteGpu(bool is_diff) {
  RequireGpu();
  return is_diff ? Ready(Touched().diff().WriteDevice()) : WritableOnGpu();
}

uint64_t BlobState::Checksum() const {
  return XXH3_64bits(blob_->data().ReadHost(), blob_->data().bytes());
}

void BlobState::Watch() {
  const std::lock_guard lock(mutex_);
  if (is_weight_ && !checksum_) checksum_ = Checksum();
}

void BlobState::Hide(std::function<void(Touch)> reveal) {
  reveal_ = std::move(reveal);
  is_hidden_ = true;
}

crema::Blob& BlobState::Touched(Touch touch) {
  if (is_hidden_) reveal_(touch);
  return *blob_;
}

// Returns a writable host pointer to the data. A weight is not marked as written, unless it is also
// out on a GPU, because its checksum will show whether the program really wrote to it.
void* BlobState::HandOut() {
  if (!is_weight_) return blob_->data().WriteHost();
  BeforeWrite();
  if (is_out_on_gpu_) return blob_->data().WriteHost();
  Watch();
  return const_cast<void*>(blob_->data().ReadHost());
}

void* BlobState::WritableOnHost() {
  Touched();
  is_out_for_good_ = true;
  return HandOut();
}

std::shared_ptr<void> BlobState::LendHost() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<void> loan = loan_.lock();
  if (!loan) loan_ = loan = std::make_shared<bool>();
  void* memory = HandOut();
  return {std::make_shared<std::array<std::shared_ptr<void>, 2>>(std::array{loan, ShareHost()}),
          memory};
}

void* BlobState::WritableOnGpu() {
  Touched();
  BeforeWrite();
  NoticeWrites();
  is_out_for_good_ = true;
  is_out_on_gpu_ = is_weight_;
  return Ready(blob_->data().WriteDevice());
}

void BlobState::BorrowHost(void* memory, std::shared_ptr<void> owner) {
  crema::Require(memory != nullptr, "a blob cannot use a null pointer");
  BeforeWrite();
  Touched().data().BorrowHost(memory);
  lender_ = std::move(owner);
  is_out_for_good_ = true;
  Watch();
}

void BlobState::BorrowGpu(void* memory) {
  RequireGpu();
  crema::Require(memory != nullptr, "a blob cannot use a null pointer");
  BeforeWrite();
  Touched().data().BorrowDevice(memory);
  is_out_for_good_ = true;
  is_out_on_gpu_ = is_weight_;
}

void BlobState::RequireSameCount(const BlobState& other) const {
  crema::Require(blob_->count() == other.blob_->count(), "a blob of shape ", blob_->shape(),
                 " cannot share the memory of one of ", other.blob_->shape());
}

void BlobState::ShareData(BlobState& other) {
  RequireSameCount(other);
  if (!IsBeside(other)) {
    void* memory = other.WritableOnHost();
    return BorrowHost(memory, other.ShareHost());
  }
  // Each blob may now be written through the other, without being told.
  for (BlobState* state : {this, &other}) {
    state->Touched();
    state->BeforeWrite();
    state->is_out_for_good_ = true;
  }
  blob_->data().Share(other.blob_->data());
  lender_ = other.lender_;
  for (BlobState* state : {this, &other}) state->Watch();
}

void BlobState::ShareDiff(BlobState& other) {
  RequireSameCount(other);
  crema::Require(IsBeside(other), "a blob on the CPU and one on a GPU cannot share a diff");
  Touched().diff().Share(other.Touched().diff());
}

std::shared_ptr<const PastWeights> BlobState::Freeze() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<PastWeights> past = frozen_.lock();
  if (!past || past->version != blob_->data().version())
    frozen_ = past =
        std::make_shared<PastWeights>(PastWeights{blob_, nullptr, blob_->data().version()});
  if (is_out()) BeforeWrite();  // Copy now, because a write through a pointer gives no warning.
  return past;
}

void BlobState::BeforeWrite() {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<PastWeights> past = frozen_.lock();
  if (past && !past->copy) past->copy = copies_.Take(device_, *blob_, blob_->data());
}

void BlobState::NoticeWrites() {
  const std::lock_guard lock(mutex_);
  if (is_out_on_gpu_) {
    // Writes through a GPU pointer cannot be detected, so assume that there was one.
    blob_->data().WriteDevice();
  } else if (checksum_) {
    const bool was_out = is_out();
    const uint64_t now = Checksum();
    if (std::exchange(checksum_, now) != now) blob_->data().WriteHost();
    if (!was_out) checksum_.reset();
  }
}

void BlobState::Publish() {
  const std::lock_guard lock(mutex_);
  if (checksum_) blob_->data().ReadHost();
}

void BlobState::RequireGpu() const {
  crema::Require(
      !device_->is_host(),
      "this blob is on the CPU; it takes Caffe::set_mode(Caffe::GPU) before it is made, and a GPU");
}

}  // namespace caffe::detail
