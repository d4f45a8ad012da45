#pragma once

#include <cstdint>
#include <memory>

#include "backend/device.h"

namespace crema {

// Bytes that both the host and a device can use. They start as zeros, are allocated when first
// used, and are copied only when the other side wrote last. On the CPU there is a single copy.
// A pointer is good for reading or writing until the other side is next asked for.
class Storage {
 public:
  Storage(std::shared_ptr<Device> device, size_t bytes)
      : device_(std::move(device)), bytes_(bytes), capacity_(bytes) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  size_t bytes() const { return bytes_; }

  // Growing past the largest size so far moves the bytes and zeroes them.
  void Resize(size_t bytes);

  const void* ReadHost() const;
  void* WriteHost();
  const void* ReadDevice() const;
  void* WriteDevice();

  // Uses the caller's memory as that side's copy, until the storage grows or Return is called.
  void BorrowHost(void* memory);
  void BorrowDevice(void* memory);
  // Goes back to memory of its own, if it has borrowed any. The bytes are then zeros.
  void Return();

  // Lets go of the memory. The bytes are then zeros.
  void Forget();

  // Keeps the memory that ReadHost gives alive, whatever becomes of the storage.
  std::shared_ptr<void> ShareHost() const;

  // Every Write makes it larger than any storage's has been.
  uint64_t version() const { return version_; }

 private:
  enum class Newest { kBoth, kHost, kDevice };

  void Borrow(void* memory, Newest side);

  std::shared_ptr<Device> device_;
  size_t bytes_, capacity_;
  uint64_t version_ = 0;
  bool has_borrowed_ = false;
  mutable std::shared_ptr<void> on_device_, on_host_;
  mutable Newest newest_ = Newest::kBoth;
};

}  // namespace crema
