#include "graph/passes/passes.h"

namespace crema {
namespace {

// If the reader does this many multiply-adds per element, recomputing costs only a few percent.
constexpr int64_t kLeastMultiplyAdds = 256;

bool IsHeavy(const Node& reader, const Value& value) {
  const auto* convolve = std::get_if<role::Convolve>(&reader.traits.role);
  if (!convolve || convolve->is_transposed) return false;
  const ConvolutionSpec spec = convolve->geometry({.shape = value.shape});
  return spec.output().count() * spec.fan_in() >= kLeastMultiplyAdds * value.shape.count();
}

}  // namespace

void ChooseRecomputes(Graph& graph) {
  std::vector<std::vector<Node*>> readers(graph.values.size());
  for (Node& node : graph.nodes) {
    for (const Operand& bottom : node.bottoms) readers[bottom.id].push_back(&node);
  }
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (!node.traits.is_recomputable || !node.backward()) continue;
    const int top = node.tops[0];
    if (graph.values[top].exposed || readers[top].size() != 1) continue;
    Node& reader = *readers[top][0];
    if (reader.backward() && IsHeavy(reader, graph.values[top])) reader.recomputes = index;
  }
}

}  // namespace crema
