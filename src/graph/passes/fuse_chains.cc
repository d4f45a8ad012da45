#include <algorithm>
#include <optional>

#include "graph/fusion/chain.h"
#include "graph/passes/passes.h"

namespace crema {
namespace {

// Whether a layer works element by element, given its weights and its other bottoms.
bool IsPointwise(const Node& node) {
  // Batch statistics are not known until all the values are.
  return !node.traits.updates_weights &&
         IsAnyOf<role::ScaleChannels, role::ShiftChannels, role::Normalize, role::Gate, role::Add,
                 role::Activate, role::RectifyChannels>(node.traits.role);
}

// Whether a layer passes its bottom through unchanged, as Dropout does in TEST.
bool IsIdentity(const Node& node) {
  return IsAnyOf<role::Alias>(node.traits.role) && node.traits.layouts == Layouts::kAny &&
         node.tops.size() == 1;
}

// Whether a normalization's kernels can differentiate the activation. They handle a ReLU that is
// leaky or has a ceiling, but not both.
bool IsRelu(const Activation& activation) {
  const std::optional<Rectifier>& r = activation.rectifier;
  return r && activation.slope_from_top && r->floor == -INFINITY &&
         (r->ceiling == INFINITY || r->slope == 0);
}

// Whether `next` may join the chain. The rules depend on the chain's head:
//
//   head               with no backward run                  with one
//   none               any pointwise layers and identities
//   heavy              the same, and for a convolution a     one activation whose slope comes from
//                      prologue of those with one bottom     its top
//   normalization      a Scale, an Add and a ReLU, each optional, in that order
bool MayFollow(const Chain& chain, bool backward, const Node& next) {
  const Role& role = next.traits.role;
  const auto* activate = std::get_if<role::Activate>(&role);
  if (!chain.normalizes()) {
    if (!backward) return IsPointwise(next) || IsIdentity(next);
    return chain.head && chain.epilogue.empty() && activate && activate->activation->slope_from_top;
  }
  if (chain.activation()) return false;
  if (activate) return IsRelu(*activate->activation);
  if (IsAnyOf<role::Add>(role)) return chain.epilogue.empty() || !chain.epilogue.back().addend;
  const auto* normalize = chain.head->as<role::Normalize>();
  return IsAnyOf<role::ScaleChannels>(role) && chain.epilogue.empty() && normalize &&
         !normalize->scale;
}

// Whether `prologue`, a chain with no head, may become the prologue of `chain`.
bool MayPrecede(const Chain& prologue, const Chain& chain) {
  const auto* convolve = chain.head ? chain.head->as<role::Convolve>() : nullptr;
  const auto has_operand = [](const Link& link) { return link.gate || link.addend; };
  return convolve && !convolve->is_transposed && !prologue.head &&
         std::ranges::none_of(prologue.epilogue, has_operand);
}

// A node, and the chain that it stands for if it has one.
struct Fused {
  Node node;
  std::optional<Chain> chain;
};

class Fuser {
 public:
  explicit Fuser(Graph& graph)
      : graph_(graph),
        readers_(graph.values.size()),
        writers_(graph.values.size(), -1),
        taken_(graph.nodes.size()),
        placed_(graph.nodes.size()) {
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      for (const Operand& bottom : graph.nodes[index].bottoms) readers_[bottom.id].push_back(index);
      for (const int top : graph.nodes[index].tops) writers_[top] = index;
    }
  }

  void Run() {
    for (int first = 0; first < std::ssize(graph_.nodes); ++first) {
      if (!taken_[first]) Grow(first);
    }
    graph_.nodes.clear();
    for (std::optional<Fused>& fused : placed_) {
      if (!fused) continue;
      if (fused->chain) {
        fused->node.traits = fused->chain->traits();
        fused->node.descriptor = std::make_shared<Chain>(std::move(*fused->chain));
      }
      graph_.nodes.push_back(std::move(fused->node));
    }
  }

 private:
  // Builds the longest chain that begins at node `first`. The chain takes the position of its last
  // layer, because all its operands exist by then.
  void Grow(int first) {
    Fused fused = Begin(graph_.nodes[first]);
    int last = first;
    while (const std::optional<int> next =
               fused.chain ? OnlyReader(fused.node.tops[0]) : std::nullopt) {
      if (taken_[*next] || !CanExtend(fused, graph_.nodes[*next])) break;
      Extend(fused, graph_.nodes[*next]);
      taken_[last = *next] = true;
    }
    const bool has_prologue = fused.chain && TakePrologue(fused);
    // A lone head keeps its layer's traits, which the later passes read.
    if (last == first && !has_prologue && fused.chain && fused.chain->head) fused.chain.reset();
    placed_[last] = std::move(fused);
  }

  static Fused Begin(const Node& node) {
    const Role& role = node.traits.role;
    if (IsPointwise(node) && !node.backward()) {
      const auto* gate = std::get_if<role::Gate>(&role);
      Fused fused{node, Chain()};
      const Operand x = node.bottoms[gate ? gate->values : 0];
      fused.node.bottoms = {x};
      fused.node.weights.clear();
      AddLink(fused, node, x.id);
      return fused;
    }
    if (!IsAnyOf<role::Convolve, role::Multiply, role::Normalize, role::ScaleChannels>(role))
      return {node};
    return {node, Chain::Of(role, node.backward())};
  }

  std::optional<int> OnlyReader(int value) const {
    if (graph_.values[value].exposed || readers_[value].size() != 1) return {};
    return readers_[value][0];
  }

  bool CanExtend(const Fused& fused, const Node& next) const {
    const int top = fused.node.tops[0];
    const bool backward = fused.node.backward() || next.backward();
    if (!MayFollow(*fused.chain, backward, next)) return false;
    const auto* gate = std::get_if<role::Gate>(&next.traits.role);
    if (gate && next.bottoms[gate->values].id != top) return false;
    if (!backward) return true;
    // A heavy head's Backward overwrites the top's diff, so the caller must not be able to see it.
    if (!fused.chain->normalizes()) return !graph_.values[next.tops[0]].exposed;
    return !IsAnyOf<role::Add>(next.traits.role) ||
           !MayOverlap(fused.node.bottoms[0].id, OtherBottom(next, top).id);
  }

  // Whether the two values' diffs might share memory. A fused Backward writes both in one sweep, so
  // they must not.
  bool MayOverlap(int x, int residual) const {
    const auto is_view = [&](int value) {
      return writers_[value] >= 0 &&
             IsAnyOf<role::Join, role::Cut, role::Alias>(graph_.nodes[writers_[value]].traits.role);
    };
    return x == residual || is_view(x) || (is_view(residual) && readers_[x].size() > 1);
  }

  static Operand OtherBottom(const Node& add, int x) {
    return add.bottoms[add.bottoms[0].id == x ? 1 : 0];
  }

  static void Extend(Fused& fused, const Node& next) {
    if (!IsIdentity(next)) AddLink(fused, next, fused.node.tops[0]);
    fused.node.name += "+" + next.name;
    fused.node.tops = next.tops;
  }

  // Appends `layer` to the epilogue. `x` is the bottom through which it reads the chain's result.
  static void AddLink(Fused& fused, const Node& layer, int x) {
    Node& node = fused.node;
    const auto add_bottom = [&](const Operand& bottom) {
      node.bottoms.push_back(bottom);
      return static_cast<int>(node.bottoms.size()) - 1;
    };
    Link link{layer.traits.role, static_cast<int>(node.weights.size())};
    if (link.as<role::Add>()) link.addend = add_bottom(OtherBottom(layer, x));
    if (const auto* gate = link.as<role::Gate>()) {
      link.gate = add_bottom(layer.bottoms[gate->gate]);
      if (gate->addend) link.addend = add_bottom(layer.bottoms[*gate->addend]);
    }
    node.weights.insert(node.weights.end(), layer.weights.begin(), layer.weights.end());
    fused.chain->epilogue.push_back(std::move(link));
  }

  // Makes the pointwise layers just before a convolution its prologue. Returns whether it did.
  bool TakePrologue(Fused& fused) {
    Node& node = fused.node;
    const int x = node.bottoms[0].id;
    // In int8 those layers are a step of their own, which rounds their result to bytes.
    if (node.backward() || node.int8 || writers_[x] < 0 || !OnlyReader(x)) return false;
    std::optional<Fused>& before = placed_[writers_[x]];
    if (!before || !before->chain || !MayPrecede(*before->chain, *fused.chain)) return false;
    fused.chain->prologue = std::move(before->chain->epilogue);
    for (Link& link : fused.chain->prologue)
      link.first_weight += static_cast<int>(node.weights.size());
    node.weights.insert(node.weights.end(), before->node.weights.begin(),
                        before->node.weights.end());
    node.bottoms[0] = before->node.bottoms[0];
    node.name = before->node.name + "+" + node.name;
    before.reset();
    return true;
  }

  Graph& graph_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> writers_;
  std::vector<bool> taken_;
  std::vector<std::optional<Fused>> placed_;
};

}  // namespace

void FuseChains(Graph& graph) { Fuser(graph).Run(); }

}  // namespace crema
