#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "backend/device.h"

namespace crema {

// Packed, folded or 16-bit copies of one layer's weights, which are never changed in place.
// The layer owns the cache, so the copies outlive the operations that a reshape replaces.
class WeightCache {
 public:
  // The copy called `form`. fill(void* copy) makes it first, unless it is of this `version`.
  template <class Fill>
  const void* Get(Device& device, std::string_view form, size_t bytes, uint64_t version,
                  Fill&& fill) {
    auto found = copies_.find(form);
    if (found == copies_.end()) found = copies_.emplace(form, Copy{}).first;
    Copy& copy = found->second;
    if (!copy.buffer.data() || copy.buffer.bytes() < bytes || copy.version != version) {
      fill(copy.buffer.Reserve(device, bytes));
      copy.version = version;
    }
    return copy.buffer.data();
  }

 private:
  struct Copy {
    Buffer buffer;
    uint64_t version = 0;
  };
  std::map<std::string, Copy, std::less<>> copies_;
};

}  // namespace crema
