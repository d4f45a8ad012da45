#include "runtime/plan_graph.h"

#include <unordered_map>

#include "core/speed_ups.h"
#include "graph/passes/passes.h"

namespace crema {
namespace {

Graph Extract(const Graph& whole, LayerRange layers) {
  Graph part;
  std::unordered_map<int, int> numbers;
  const auto renumber = [&](int& id) {
    const auto [entry, is_new] = numbers.try_emplace(id, part.values.size());
    if (is_new) part.values.push_back(whole.values[id]);
    id = entry->second;
  };
  for (int layer = layers.first; layer < std::ssize(whole.nodes) && layer <= layers.last; ++layer) {
    Node& node = part.nodes.emplace_back(whole.nodes[layer]);
    for (Operand& bottom : node.bottoms) renumber(bottom.id);
    for (int& top : node.tops) renumber(top);
  }
  return part;
}

void DropGradients(Graph& graph) {
  for (Node& node : graph.nodes) {
    node.is_forced = false;
    for (Operand& bottom : node.bottoms) bottom.gradient = false;
    for (Operand& weight : node.weights) weight.gradient = false;
  }
}

// Repeats the conversion of each step's first bottom before its Backward. The caller may write a
// blob between Forward and Backward, and Backward must then read the new values.
void ConvertAgainForBackward(Graph& graph) {
  std::vector<std::optional<int>> converters(graph.values.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    Node& node = graph.nodes[index];
    if (node.is_conversion) {
      converters[node.tops[0]] = index;
    } else if (!node.bottoms.empty() && node.traits.backward_bottoms != Reads::kNone) {
      node.recomputes = converters[node.bottoms[0].id];
    }
  }
}

}  // namespace

// A GPU's libraries are given dense operands, aligned for their widest loads.
ViewPolicy Target::view_policy() const {
  return {.shares = is_tuned && IsEnabled(SpeedUp::kViews),
          .strides = is_host,
          .alignment = is_host ? size_t{1} : 16};
}

// On the CPU, a value this small is likely to be still in a cache when its memory is reused.
size_t Target::small_bytes() const { return is_host ? 8 << 20 : 1 << 20; }

Graph MakePlanGraph(const Model& model, LayerRange layers, const Target& target) {
  Graph graph = Extract(model.graph, layers);
  if (model.infers) DropGradients(graph);
  for (Value& value : graph.values) value.format = {RealOf(target.dtype)};
  if (target.is_tuned && IsEnabled(SpeedUp::kFusion)) FuseChains(graph);
  ChooseFormats(graph, target.dtype, target.is_tuned);
  if (!model.is_observed) Quantize(graph);
  ChooseSideStream(graph, target.is_tuned && !target.is_host && IsEnabled(SpeedUp::kSideStream));
  if (target.is_tuned && target.is_host) ChooseRecomputes(graph);
  if (model.keeps_all && model.follows_caffe) ConvertAgainForBackward(graph);
  return graph;
}

std::vector<bool> FindGivenDiffs(const Graph& graph, LayerRange layers) {
  std::vector<bool> is_given;
  is_given.reserve(graph.values.size());
  for (const Value& value : graph.values) {
    is_given.push_back(value.loss_weight != 0 || value.is_output ||
                       value.last_gradient_reader > layers.last);
  }
  return is_given;
}

}  // namespace crema
