#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "runtime/blob.h"

namespace caffe::detail {

// What the caffe::Blob objects that stand for one crema::Blob share.
//
// A plan keeps packed copies of weights, and makes them again when it hears of a write. But a Caffe
// program writes through pointers that it got long ago. So once such a pointer is out, the weights'
// checksum is taken before each run.
class BlobState {
 public:
  BlobState(std::shared_ptr<crema::Blob> blob, std::shared_ptr<crema::Device> device,
            bool is_weight)
      : blob_(std::move(blob)), device_(std::move(device)), is_weight_(is_weight) {}

  crema::Blob& blob() { return *blob_; }
  crema::Device& device() { return *device_; }

  void* WritableOnHost();
  void* WritableOnGpu();
  // `owner` keeps that memory alive, unless it is null.
  void BorrowHost(void* memory, std::shared_ptr<void> owner);
  void BorrowGpu(void* memory);

  // Tells the plan of what was written through those pointers.
  void NoticeWrites();
  // Shows there what a GPU has written.
  void Publish();

  // The memory that ReadHost gives, kept alive.
  std::shared_ptr<void> ShareHost() const { return lender_ ? lender_ : blob_->data().ShareHost(); }

  // Waits until the program may use the blob on the GPU's default stream.
  template <class Pointer>
  Pointer Ready(Pointer on_gpu) {
    device_->Synchronize();
    return on_gpu;
  }
  void RequireGpu() const;

 private:
  uint64_t Checksum() const;
  void Watch();

  std::shared_ptr<crema::Blob> blob_;
  std::shared_ptr<crema::Device> device_;
  bool is_weight_;
  std::mutex mutex_;  // Nets that share weights may run on different threads.
  std::optional<uint64_t> checksum_;
  bool is_out_on_gpu_ = false;
  std::shared_ptr<void> lender_;
};

}  // namespace caffe::detail
