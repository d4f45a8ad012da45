// All that a plan does, in order. The arena is laid out from it, and every run follows it: whole or
// timed, direct or recorded as a CUDA graph.
#pragma once

#include <vector>

#include "graph/passes/views.h"

namespace crema {

struct Schedule {
  enum class Action {
    kForward,
    kRecompute,  // The node's top again, for the Backward that follows.
    kZeroDiff,   // Part of a diff that is about to be read or added to, and that nothing has
                 // written.
    kBackward,
  };
  struct Entry {
    Action action;
    int node;
    Region zeroed{};
  };

  std::vector<Entry> forward, backward;
  // For each node and bottom: whether Backward adds to its diff. The first writer assigns.
  std::vector<std::vector<bool>> accumulates;
};

// `is_given` has, for each value, whether its diff is written before this backward run begins: by a
// loss, the caller or a later plan.
Schedule MakeSchedule(const Graph& graph, const Views& views, const std::vector<bool>& is_given);

}  // namespace crema
