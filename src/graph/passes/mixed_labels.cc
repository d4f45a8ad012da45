#include "graph/passes/mixed_labels.h"

namespace crema {

void MixedLabels::AddBottoms(const Layer& layer, Node& node, Graph& graph) const {
  if (!layer.judging()) return;
  const auto found = companions_.find(node.bottoms[1].id);
  if (found == companions_.end()) return;
  for (const int id : found->second) {
    node.bottoms.push_back({id});
    graph.values[id].is_output = false;
    graph.values[id].last_reader = node.layer;
  }
}

void MixedLabels::Follow(const Layer& layer, const Node& node, Graph& graph) {
  if (layer.source() && node.tops.size() == 4 && graph.values[node.tops[2]].name.empty()) {
    Value &others = graph.values[node.tops[2]], &shares = graph.values[node.tops[3]];
    others.name = graph.values[node.tops[1]].name + "/other";
    shares.name = graph.values[node.tops[1]].name + "/share";
    others.is_output = shares.is_output = true;
    companions_[node.tops[1]] = {node.tops[2], node.tops[3]};
  }
  for (size_t i = 0; i < node.bottoms.size(); ++i) {
    const auto found = companions_.find(node.bottoms[i].id);
    if (found == companions_.end() || (i == 1 && layer.judging())) continue;
    // A Split or a Reshape keeps the labels in their order, so it may pass them on.
    RequireField(i == 0 && IsAnyOf<role::Alias>(node.traits.role), "bottom",
                 Quoted(graph.values[found->first].name),
                 " has the labels of images that mixup_alpha mixes, and only SoftmaxWithLoss and "
                 "Accuracy can take those");
    for (const int top : node.tops) companions_[top] = found->second;
  }
}

}  // namespace crema
