#pragma once

#include <cstddef>
#include <vector>

#include "graph/passes/schedule.h"

namespace crema {

// Offsets into one block of memory, the arena.
struct MemoryLayout {
  std::vector<size_t> data, diff;               // For each buffer that is not an exposed value's.
  std::vector<std::vector<size_t>> workspaces;  // For each node.
  size_t bytes = 0;
};

// With `reuse`, two buffers or workspaces share memory if the schedule never needs both at once.
// Those of up to `small_bytes` are placed to suit a CPU's caches, and the rest are packed tightly.
MemoryLayout LayOutMemory(const Graph& graph, const Views& views, const Schedule& schedule,
                          const std::vector<std::vector<Workspace>>& workspaces, bool reuse,
                          size_t small_bytes);

}  // namespace crema
