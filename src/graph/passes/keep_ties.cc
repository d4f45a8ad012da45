#include <algorithm>

#include "graph/passes/passes.h"

namespace crema {

void KeepTies(Graph& graph, bool everywhere) {
  // A tie that any earlier layer breaks stays broken, however many layers lie between.
  std::vector<bool> has_visible_ties(graph.values.size(), everywhere);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    node->keep_ties =
        std::ranges::any_of(node->tops, [&](int top) { return has_visible_ties[top]; });
    if (!node->keep_ties && !node->traits.shows_ties) continue;
    for (const Operand& bottom : node->bottoms) has_visible_ties[bottom.id] = true;
  }
}

}  // namespace crema
