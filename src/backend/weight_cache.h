#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>

#include "backend/device.h"

namespace crema {

// Holds the packed copies of weights that never change, so that nets on several threads share them.
class SharedCopies {
 public:
  // `owner` allocates the copies. It must share memory with the devices that call Get, and outlive
  // them.
  explicit SharedCopies(std::shared_ptr<Device> owner) : owner_(std::move(owner)) {}

  template <class Fill>
  const void* Get(Device& device, std::string_view form, size_t bytes, uint64_t version,
                  Fill& fill) {
    const std::lock_guard lock(mutex_);
    Buffer& copy = copies_[{version, bytes, std::string(form)}];
    if (!copy.data()) {
      Buffer made(*owner_, bytes);
      fill(made.data());
      device.Synchronize();
      copy = std::move(made);
    }
    return copy.data();
  }

 private:
  std::shared_ptr<Device> owner_;
  std::recursive_mutex mutex_;
  std::map<std::tuple<uint64_t, size_t, std::string>, Buffer> copies_;
};

// Packed, folded or 16-bit copies of one layer's weights. The weights themselves are never altered.
// The model owns the cache, so the copies outlive the operations that a reshape replaces.
class WeightCache {
 public:
  // Returns the copy named `form`. If that is missing or of another version, fill(void* copy) is
  // called first to make it.
  template <class Fill>
  const void* Get(Device& device, std::string_view form, size_t bytes, uint64_t version,
                  Fill&& fill) {
    auto found = copies_.find(form);
    if (found == copies_.end()) found = copies_.emplace(form, Copy{}).first;
    Copy& copy = found->second;
    if (copy.data && copy.bytes >= bytes && copy.version == version) return copy.data;
    copy.data = nullptr;  // Leaves the copy invalid if the code below throws.
    if (device.shared_copies) {
      copy.data = device.shared_copies->Get(device, form, bytes, version, fill);
    } else {
      fill(copy.buffer.Reserve(device, bytes));
      copy.data = copy.buffer.data();
    }
    copy.bytes = bytes;
    copy.version = version;
    return copy.data;
  }

  // The cache for a second filter of the same layer.
  WeightCache& second() {
    if (!second_) second_ = std::make_unique<WeightCache>();
    return *second_;
  }

 private:
  struct Copy {
    const void* data = nullptr;
    size_t bytes = 0;
    uint64_t version = 0;
    Buffer buffer;  // Owns `data`, unless SharedCopies does.
  };
  std::map<std::string, Copy, std::less<>> copies_;
  std::unique_ptr<WeightCache> second_;
};

}  // namespace crema
