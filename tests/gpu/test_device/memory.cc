#include "tests/gpu/test_device/memory.h"

#include <sys/mman.h>

#include <algorithm>

#include "tests/gpu/test_device/rules.h"

namespace test_device {
namespace {

constexpr size_t kAlignment = 256;  // And the least gap after an allocation.
constexpr std::byte kPoison{0xff};  // NaN, in each of the four types.

size_t WithGap(size_t bytes) { return (bytes + 2 * kAlignment - 1) / kAlignment * kAlignment; }

}  // namespace

Memory::Memory()
    : base_(static_cast<std::byte*>(
          mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  if (base_ == MAP_FAILED) Trap("cannot map its memory");
  madvise(base_, kBytes, MADV_HUGEPAGE);  // Changing the protection costs time for each page.
}

void Memory::SetAccessible(bool accessible) {
  mprotect(base_, kBytes, accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void* Memory::Allocate(size_t bytes) {
  if (bytes > kBytes) return nullptr;
  size_t offset = 0;
  for (const auto& [start, size] : allocations_) {
    if (base_ + offset + WithGap(bytes) <= start) break;
    offset = start - base_ + WithGap(size);
  }
  if (offset + WithGap(bytes) > kBytes) return nullptr;
  allocations_[base_ + offset] = bytes;
  SetAccessible(true);
  std::fill_n(base_ + offset, WithGap(bytes), kPoison);
  SetAccessible(false);
  return base_ + offset;
}

void Memory::Free(void* data) {
  auto* start = static_cast<std::byte*>(data);
  const auto allocation = allocations_.extract(start);
  if (!allocation) Trap("memory was freed that was not allocated");
  const size_t bytes = allocation.mapped();
  SetAccessible(true);
  if (!std::all_of(start + bytes, start + WithGap(bytes),
                   [](std::byte b) { return b == kPoison; })) {
    Trap("a kernel wrote past the end of an allocation");
  }
  std::fill_n(start, bytes, kPoison);
  SetAccessible(false);
}

bool Memory::Holds(const void* data, size_t bytes) const {
  const auto* start = static_cast<const std::byte*>(data);
  auto after = allocations_.upper_bound(start);
  if (after == allocations_.begin()) return false;
  const auto& [first, size] = *--after;
  return start + bytes <= first + size;
}

}  // namespace test_device
