#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "compat/blob_copies.h"

namespace caffe::detail {

// A weight blob as it was when Freeze was called. The blob is copied only when it is about to
// change.
struct PastWeights {
  std::shared_ptr<const crema::Blob> present, copy;
  uint64_t version;

  const crema::Blob& blob() const { return copy ? *copy : *present; }
};

// The state that is shared by all the caffe::Blob objects that stand for one crema::Blob.
//
// A plan keeps packed copies of weights, and packs them again when it hears of a write. But a Caffe
// program may write through a pointer that it got long ago. So while the program holds such a
// pointer, a checksum of the weights is compared before each run.
class BlobState {
 public:
  // How a program accesses a blob. kGlance is an access through a NumPy array, which may be gone by
  // the next run. After any other access, the program may keep the pointer.
  enum class Touch { kGlance, kLasting };

  BlobState(std::shared_ptr<crema::Blob> blob, std::shared_ptr<crema::Device> device,
            bool is_weight)
      : blob_(std::move(blob)), device_(std::move(device)), is_weight_(is_weight) {}

  // Makes the state of a blob that belongs to no net.
  static std::shared_ptr<BlobState> Alone(const std::shared_ptr<crema::Device>& device,
                                          crema::DType dtype, const crema::Shape& shape = {0});

  // Returns the blob without revealing it. A hidden blob has its shape, but not its values.
  crema::Blob& blob() { return *blob_; }
  crema::Device& device() { return *device_; }

  // A hidden blob is one whose values the plan has optimised away. `reveal` computes them, and is
  // called before the program touches the blob.
  void Hide(std::function<void(Touch)> reveal);
  void Show() { is_hidden_ = false; }
  bool is_hidden() const { return is_hidden_; }
  // Returns the blob, after revealing it if it is hidden.
  crema::Blob& Touched(Touch touch = Touch::kLasting);
  crema::Storage& TouchedStorage(bool is_diff) {
    return is_diff ? Touched().diff() : Touched().data();
  }

  // These return the pointers that a program gets, to the data or to the diff.
  const void* ReadHost(bool is_diff);
  void* WriteHost(bool is_diff);
  const void* ReadGpu(bool is_diff);
  void* WriteGpu(bool is_diff);
  // Returns a pointer for writing the data on the host. The memory stays alive, and is_out() stays
  // true, for as long as the result lives. The caller must have called Touched.
  std::shared_ptr<void> LendHost();
  // Whether the program may still write through a pointer that it has.
  bool is_out() const { return is_out_for_good_ || !loan_.expired(); }

  // These make the blob use the program's memory. `owner` keeps it alive, unless it is null.
  void BorrowHost(void* memory, std::shared_ptr<void> owner);
  void BorrowGpu(void* memory);
  // These make the blob use the memory of another, which must have the same count.
  void ShareData(BlobState& other);
  void ShareDiff(BlobState& other);
  // Whether both blobs are on the CPU, or both on a GPU.
  bool IsBeside(const BlobState& other) const {
    return device_->is_host() == other.device_->is_host();
  }

  // Tells the plan if the program has written through a pointer that it was given.
  void NoticeWrites();
  // Copies what a GPU has written to the host memory that the program points to.
  void Publish();

  // Freeze preserves the weights as they are now, by copy-on-write. Whoever changes them must call
  // BeforeWrite first.
  std::shared_ptr<const PastWeights> Freeze();
  void BeforeWrite();

  // Returns the memory that ReadHost gives, and keeps it alive.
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
  // A weight's last checksum, kept while the program may write the data through a host pointer.
  std::optional<uint64_t> checksum_;
  bool is_out_for_good_ = false, is_out_on_gpu_ = false;
  std::weak_ptr<void> loan_;      // Alive while any result of LendHost is.
  std::shared_ptr<void> lender_;  // The `owner` that BorrowHost was given.
  std::weak_ptr<PastWeights> frozen_;
  BlobCopies copies_;
};

}  // namespace caffe::detail
