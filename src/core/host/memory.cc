#include "core/host/memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <cstdlib>

namespace crema {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = 2 << 20;

// Linux may overcommit memory, and then kill the process when it touches the pages.
bool CouldEverFit(size_t bytes) {
  struct sysinfo machine {};
  return sysinfo(&machine) != 0 || bytes / machine.mem_unit <= machine.totalram + machine.totalswap;
}

}  // namespace

void* AllocateHost(size_t bytes) {
  const bool huge = bytes >= kHugePage;
  if (huge && !CouldEverFit(bytes)) return nullptr;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
  if (huge) madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return data;
}

void FreeHost::operator()(void* data) const { std::free(data); }

}  // namespace crema
