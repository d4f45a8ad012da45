// Everything that a plan does, in order. The arena is laid out from the schedule, and every run
// follows it, whether it is timed or not, and whether it is queued directly or as a CUDA graph.
#pragma once

#include <vector>

#include "graph/passes/views.h"

namespace crema {

struct Schedule {
  enum class Action {
    kForward,
    kRecompute,  // Writes the node's top again, for the Backward that follows.
    kZeroDiff,   // Zeroes an unwritten part of a diff that is about to be read or added to.
    kBackward,
  };
  struct Entry {
    Action action;
    int node;
    Region zeroed{};
  };

  std::vector<Entry> forward, backward;
  // For each node and bottom, whether Backward accumulates into the diff. The first writer assigns.
  std::vector<std::vector<bool>> accumulates;
};

// `is_given` says, for each value, whether its diff is written before this backward run begins: by
// a loss, the caller or a later plan.
Schedule MakeSchedule(const Graph& graph, const Views& views, const std::vector<bool>& is_given);

}  // namespace crema
