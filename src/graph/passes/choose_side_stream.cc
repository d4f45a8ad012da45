#include <algorithm>
#include <map>

#include "graph/passes/passes.h"

namespace crema {

void ChooseSideStream(Graph& graph, bool allowed) {
  std::map<int, int> users;
  for (const Node& node : graph.nodes) {
    for (const Operand& weight : node.weights) ++users[weight.id];
  }
  // Two steps must not add to one gradient at once.
  const auto is_shared = [&](const Operand& weight) { return users[weight.id] > 1; };
  for (Node& node : graph.nodes) {
    node.traits.uses_side_stream &= allowed &&
                                    std::ranges::any_of(node.weights, &Operand::gradient) &&
                                    std::ranges::none_of(node.weights, is_shared);
  }
}

}  // namespace crema
