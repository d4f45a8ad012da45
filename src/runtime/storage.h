#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "backend/device.h"

namespace crema {

// Bytes that both the host and a device can use. They start as zeros, are allocated when first
// used, and are copied only when the other side wrote last. On the CPU there is a single copy. A
// pointer to one side is valid for reading or writing until the other side is next accessed.
class Storage {
 public:
  enum class Newest { kBoth, kHost, kDevice };

  Storage(std::shared_ptr<Device> device, size_t bytes)
      : device_(std::move(device)),
        bytes_(bytes),
        memory_(std::make_shared<Memory>(Memory{bytes})) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  size_t bytes() const { return bytes_; }

  // Growing past the capacity replaces the memory, and the bytes are then zeros.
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

  // Shares the other storage's memory, on both sides, until either grows or calls Forget. The two
  // must have the same size, and be both on the CPU or both on one GPU.
  void Share(const Storage& other);

  // Lets go of the memory. The bytes are then zeros.
  void Forget();

  // Returns a pointer that keeps ReadHost's memory alive, whatever becomes of the storage.
  std::shared_ptr<void> ShareHost() const;

  // Every write raises the version above any that a storage in this process has had.
  uint64_t version() const { return memory_->version; }
  // The side that was written last. There is none until the memory is allocated.
  std::optional<Newest> newest() const;

 private:
  struct Memory {
    size_t capacity;
    uint64_t version = 0;
    bool is_borrowed = false;
    std::shared_ptr<void> on_device, on_host;
    Newest newest = Newest::kBoth;
  };

  void Borrow(void* memory, Newest side);

  std::shared_ptr<Device> device_;
  size_t bytes_;
  std::shared_ptr<Memory> memory_;
};

}  // namespace crema
