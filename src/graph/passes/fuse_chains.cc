#include <optional>

#include "graph/chain.h"
#include "graph/passes/passes.h"

namespace crema {
namespace {

class Fuser {
 public:
  explicit Fuser(Graph& graph)
      : graph_(graph), readers_(graph.values.size()), taken_(graph.nodes.size()) {
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      for (const Operand& bottom : graph.nodes[index].bottoms) readers_[bottom.id].push_back(index);
    }
  }

  void Run() {
    // A chain runs where its last layer stood, by when its residual exists.
    std::vector<std::optional<Node>> placed(graph_.nodes.size());
    for (size_t first = 0; first < graph_.nodes.size(); ++first) {
      if (taken_[first]) continue;
      Node fused = graph_.nodes[first];
      const size_t last = Grow(first, fused);
      placed[last] = std::move(fused);
    }
    graph_.nodes.clear();
    for (std::optional<Node>& node : placed) {
      if (node) graph_.nodes.push_back(std::move(*node));
    }
  }

 private:
  // Makes `fused` the longest chain that begins at `first`, and returns its last node.
  size_t Grow(size_t first, Node& fused) {
    Chain chain;
    if (!Begin(fused, chain)) return first;
    size_t last = first;
    while (const std::optional<size_t> next = OnlyReader(fused.tops[0])) {
      const Node& node = graph_.nodes[*next];
      if (node.traits.role.index() <= graph_.nodes[last].traits.role.index()) break;
      if (!Extend(fused, node, chain)) break;
      fused.name += "+" + node.name;
      fused.tops = node.tops;
      fused.weights.insert(fused.weights.end(), node.weights.begin(), node.weights.end());
      taken_[last = *next] = true;
    }
    if (last != first) {
      fused.operation = chain.MakeOperation();
      fused.traits = chain.traits();
    }
    return last;
  }

  std::optional<size_t> OnlyReader(int value) const {
    const std::vector<size_t>& readers = readers_[value];
    if (graph_.values[value].exposed || readers.size() != 1 || taken_[readers[0]]) return {};
    return readers[0];
  }

  static bool Begin(const Node& node, Chain& chain) {
    const Role& role = node.traits.role;
    if (const auto* part = std::get_if<role::Convolve>(&role)) chain.convolve = *part;
    if (const auto* part = std::get_if<role::Normalize>(&role)) {
      chain.normalize = *part;
      chain.scale = part->scale;
    }
    if (const auto* part = std::get_if<role::ScaleChannels>(&role)) chain.scale = *part;
    return chain.convolve || chain.normalize || chain.scale;
  }

  bool Extend(Node& fused, const Node& node, Chain& chain) const {
    const Role& role = node.traits.role;
    const bool backward = fused.backward() || node.backward();
    if (const auto* rectify = std::get_if<role::Rectify>(&role)) {
      // A convolution would overwrite a diff that the caller can see.
      if (chain.convolve && backward && graph_.values[node.tops[0]].exposed) return false;
      chain.relu_slope = rectify->slope;
      return true;
    }
    if (chain.convolve && backward) return false;
    if (std::holds_alternative<role::Add>(role)) {
      const Operand& residual = node.bottoms[node.bottoms[0].id == fused.tops[0] ? 1 : 0];
      // One operation cannot write two gradients to one place.
      if (backward && residual.id == fused.bottoms[0].id) return false;
      fused.bottoms.push_back(residual);
      chain.residual = true;
      return true;
    }
    // Batch statistics are not known until the convolution is over.
    if (node.traits.updates_weights) return false;
    return !chain.scale && Begin(node, chain);
  }

  Graph& graph_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<bool> taken_;
};

}  // namespace

void FuseChains(Graph& graph) { Fuser(graph).Run(); }

}  // namespace crema
