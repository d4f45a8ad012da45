#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "compat/blob_copies.h"

namespace caffe::detail {

// A weight blob as it was at some time. It is copied only once it is about to change.
struct PastWeights {
  std::shared_ptr<const crema::Blob> present, copy;
  uint64_t version;

  const crema::Blob& blob() const { return copy ? *copy : *present; }
};

// What the caffe::Blob objects that stand for one crema::Blob share.
//
// A plan keeps packed copies of weights, and makes them again when it hears of a write. But a Caffe
// program writes through pointers that it got long ago. So while such a pointer is out, the
// weights' checksum is taken before each run.
class BlobState {
 public:
  // A glance is through an array that may be gone by the next run. Any other touch lasts.
  enum class Touch { kGlance, kLasting };

  BlobState(std::shared_ptr<crema::Blob> blob, std::shared_ptr<crema::Device> device,
            bool is_weight)
      : blob_(std::move(blob)), device_(std::move(device)), is_weight_(is_weight) {}

  // For a blob that belongs to no net.
  static std::shared_ptr<BlobState> Alone(const std::shared_ptr<crema::Device>& device,
                                          crema::DType dtype, const crema::Shape& shape = {0});

  // As it stands: a hidden blob has its shape, but not its values.
  crema::Blob& blob() { return *blob_; }
  crema::Device& device() { return *device_; }

  // While it is hidden, `reveal` is called before the program touches it.
  void Hide(std::function<void(Touch)> reveal);
  void Show() { is_hidden_ = false; }
  bool is_hidden() const { return is_hidden_; }
  crema::Blob& Touched(Touch touch = Touch::kLasting);
  crema::Storage& TouchedStorage(bool is_diff) {
    return is_diff ? Touched().diff() : Touched().data();
  }

  // The pointers that a program gets, to the data or the diff.
  const void* ReadHost(bool is_diff);
  void* WriteHost(bool is_diff);
  const void* ReadGpu(bool is_diff);
  void* WriteGpu(bool is_diff);
  // The data for writing on the host, for as long as the result lives, which keeps the memory alive
  // too. The caller has touched the blob.
  std::shared_ptr<void> LendHost();
  // Whether the program may still write through a pointer that it has.
  bool is_out() const { return is_out_for_good_ || !loan_.expired(); }

  // `owner` keeps that memory alive, unless it is null.
  void BorrowHost(void* memory, std::shared_ptr<void> owner);
  void BorrowGpu(void* memory);
  // These use the other's memory, which must have the same count.
  void ShareData(BlobState& other);
  void ShareDiff(BlobState& other);
  bool IsBeside(const BlobState& other) const {
    return device_->is_host() == other.device_->is_host();
  }

  // Tells the plan of what was written through those pointers.
  void NoticeWrites();
  // Shows there what a GPU has written.
  void Publish();

  // The weights as they are now. Whoever changes them calls BeforeWrite first.
  std::shared_ptr<const PastWeights> Freeze();
  void BeforeWrite();

  // The memory that ReadHost gives, kept alive.
  std::shared_ptr<void> ShareHost() const {
    return lender_.get() == blob_->data().ReadHost() ? lender_ : blob_->data().ShareHost();
  }

  // Waits until the program may use the blob on the GPU's default stream.
  template <class Pointer>
  Pointer Ready(Pointer on_gpu) {
    device_->Synchronize();
    return on_gpu;
  }
  void RequireGpu() const;

 private:
  void RequireSameCount(const BlobState& other) const;
  uint64_t Checksum() const;
  void Watch();
  void* HandOut();
  void* WritableOnHost();
  void* WritableOnGpu();

  std::shared_ptr<crema::Blob> blob_;
  std::shared_ptr<crema::Device> device_;
  bool is_weight_;
  std::atomic<bool> is_hidden_ = false;
  std::function<void(Touch)> reveal_;

  std::recursive_mutex mutex_;  // Nets that share weights may run on different threads.
  std::optional<uint64_t> checksum_;
  bool is_out_for_good_ = false, is_out_on_gpu_ = false;
  std::weak_ptr<void> loan_;
  std::shared_ptr<void> lender_;
  std::weak_ptr<PastWeights> frozen_;
  BlobCopies copies_;
};

}  // namespace caffe::detail
