#pragma once

#include <cstdint>
#include <memory>

#include "backend/device.h"
#include "core/host_memory.h"

namespace crema {

// Bytes that both the host and a device can use. They start as zeros, are allocated when first
// used, and are copied only when the other side wrote last. On the CPU there is a single copy.
// A pointer is good for reading or writing until the other side is next asked for.
class Storage {
 public:
  Storage(std::shared_ptr<Device> device, size_t bytes)
      : device_(std::move(device)), bytes_(bytes), capacity_(bytes) {}

  // Growing past the largest size so far moves the bytes and zeroes them.
  void Resize(size_t bytes);

  const void* ReadHost() const;
  void* WriteHost();
  const void* ReadDevice() const;
  void* WriteDevice();

  // Every Write makes it larger than any storage's has been.
  uint64_t version() const { return version_; }

 private:
  enum class Newest { kBoth, kHost, kDevice };

  std::shared_ptr<Device> device_;
  size_t bytes_, capacity_;
  uint64_t version_ = 0;
  mutable Buffer on_device_;
  mutable std::unique_ptr<void, FreeHost> on_host_;
  mutable Newest newest_ = Newest::kBoth;
};

}  // namespace crema
