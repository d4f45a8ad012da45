#pragma once

#include "graph/passes/views.h"
#include "runtime/model.h"

namespace crema {

// What the passes need to know of a device.
struct Target {
  DType dtype = DType::kFloat32;
  bool is_tuned = true, is_host = true;

  ViewPolicy view_policy() const;
  // Values of up to this size are placed to suit the caches.
  size_t small_bytes() const;
};

// Copies those layers from the model's graph, and applies the passes of passes.h to the copy. A
// value's `source` is its index in the model.
Graph MakePlanGraph(const Model& model, LayerRange layers, const Target& target);

// For each value of the graph, whether its diff is written before the range's backward run begins.
std::vector<bool> FindGivenDiffs(const Graph& graph, LayerRange layers);

}  // namespace crema
