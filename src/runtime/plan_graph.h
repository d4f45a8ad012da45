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

// A copy of those layers' part of the model's graph, with every pass applied. A value's `source` is
// its number in the model.
Graph MakePlanGraph(const Model& model, LayerRange layers, const Target& target);

// For each of its values, whether the diff is written before the range's backward run begins.
std::vector<bool> FindGivenDiffs(const Graph& graph, LayerRange layers);

}  // namespace crema
