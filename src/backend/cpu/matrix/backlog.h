#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "backend/cpu/partition.h"

namespace crema::cpu {

// Into the second-level cache. The address is an integer because it may lie past every buffer.
inline void Prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

// Memory that will be needed after the products now under way, whose register tiles each prefetch
// a little of it. Hardware runs ahead only of a stream that is being read, so without this a thread
// alternates between waiting for memory and leaving it idle.
class Backlog {
 public:
  // Up to three times. Null is ignored.
  void Add(const float* data, Range part) {
    if (!data || part.size() <= 0) return;
    const int64_t lines = DivideUp(part.size(), kFloatsPerLine);
    regions_[count_++] = {reinterpret_cast<uintptr_t>(data) + part.begin * sizeof(float), lines};
    lines_ += lines;
  }

  // A longer burst would fill the core's miss buffers, and stall it.
  void SpreadOver(int64_t tiles) { burst_ = std::min<int64_t>(DivideUp(lines_, tiles), 16); }

  void Advance() {
    if (count_ == 0) return;
    Region& region = regions_[count_ - 1];
    uintptr_t address = region.address;
    for (int64_t i = burst_; i > 0; --i, address += kFloatsPerLine * sizeof(float)) {
      Prefetch(address);
    }
    region.address = address;
    region.lines -= burst_;
    if (region.lines <= 0) --count_;
  }

 private:
  struct Region {
    uintptr_t address;
    int64_t lines;
  };
  std::array<Region, 3> regions_;
  int64_t count_ = 0, lines_ = 0, burst_ = 0;
};

}  // namespace crema::cpu
