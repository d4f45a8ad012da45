// The passes that turn a copy of the model's graph into a plan's, in the order they run.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/graph.h"

namespace crema {

// Replaces each chain (chain.h) of two or more layers with one node.
void FuseChains(Graph& graph);

// Gives each value a format, and adds conversions between them. `dtype` is the narrowest type that
// the net allows.
void ChooseFormats(Graph& graph, DType dtype, bool channels_last);

// Sets `keep_ties` on the nodes whose tops lead to one that shows ties, or on all of them.
void KeepTies(Graph& graph, bool everywhere);

// Keeps `uses_side_stream` only for nodes that learn weights of their own, and only if `allowed`.
void ChooseSideStream(Graph& graph, bool allowed);

// Saves memory: a cheap value that only a heavy step reads is made again for that step's Backward.
void ChooseRecomputes(Graph& graph);

// Offsets into one block of memory, for the values that are not exposed.
struct MemoryLayout {
  static constexpr size_t kNone = -1;
  std::vector<size_t> data, diff;
  size_t bytes = 0;
};

// With `reuse`, values share memory when their lives, backward pass included, do not overlap.
// Those of up to `cached_bytes` are placed to suit the CPU's caches.
MemoryLayout LayOutMemory(const Graph& graph, bool reuse, size_t cached_bytes);

}  // namespace crema
