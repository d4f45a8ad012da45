#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "backend/cpu/partition.h"

namespace crema::cpu {

// Regions of memory that the next piece of work will need. The current inner loop prefetches them a
// little at a time. Hardware prefetches only a stream that is already being read, so without this a
// thread alternates between waiting for memory and leaving it idle.
class PrefetchQueue {
 public:
  // Adds a range of `data`, unless that is null. The queue holds at most three ranges.
  void Add(const float* data, Range part) {
    if (!data || part.size() <= 0) return;
    if (current_.address < current_.end) waiting_[count_++] = current_;
    const auto start = reinterpret_cast<uintptr_t>(data);
    current_ = {start + part.begin * sizeof(float), start + part.end * sizeof(float)};
    floats_ += part.size();
  }

  // Paces the prefetches so that they last for `calls` calls of Advance.
  void SpreadOver(int64_t calls) {
    const int64_t lines = DivideUp(floats_, std::max<int64_t>(calls, 1) * kFloatsPerLine);
    burst_ = std::min(lines, kLongestBurst) * kLineBytes;
  }

  void Advance() {
    uintptr_t address = current_.address;
    if (address >= current_.end) return;
    for (const uintptr_t stop = address + burst_; address != stop; address += kLineBytes) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    }
    current_.address = address;
    if (address >= current_.end && count_ > 0) current_ = waiting_[--count_];
  }

 private:
  static constexpr uintptr_t kLineBytes = kFloatsPerLine * sizeof(float);
  // The most cache lines that one Advance prefetches. More would fill the miss buffers, and stall.
  static constexpr int64_t kLongestBurst = 16;

  // Integers and not pointers, because a prefetch may run past the end of its buffer.
  struct Region {
    uintptr_t address, end;
  };

  Region current_{};
  std::array<Region, 2> waiting_;
  uintptr_t burst_ = 0;
  int64_t count_ = 0, floats_ = 0;
};

}  // namespace crema::cpu
