#pragma once

#include <cstddef>
#include <map>

namespace test_device {

// Device memory. It reads as NaN until it is written, and between allocations. The host cannot
// touch it except while queued work runs.
class Memory {
 public:
  static constexpr size_t kBytes = size_t{1} << 30;

  Memory();

  // Returns null when it is full.
  void* Allocate(size_t bytes);
  void Free(void* data);

  // Whether the range lies within one allocation.
  bool Holds(const void* data, size_t bytes) const;

  void SetAccessible(bool accessible);

 private:
  std::byte* base_;
  std::map<const std::byte*, size_t> allocations_;
};

}  // namespace test_device
