#include <numeric>

#include "graph/fusion/stage_list.h"
#include "graph/int8/int8_step.h"
#include "graph/passes/passes.h"

namespace crema {
namespace {

// Values between which a layer only moves data, such as the parts of a Concat and its top, form a
// family. A family is all bytes with one quantization, or all float32, so it can share memory.
class Quantizer {
 public:
  explicit Quantizer(Graph& graph)
      : graph_(graph), parents_(graph.values.size()), families_(graph.values.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void Run() {
    for (const Node& node : graph_.nodes) {
      if (!OnlyMoves(node)) continue;
      for (const Operand& bottom : node.bottoms) {
        for (const int top : node.tops) parents_[RootOf(bottom.id)] = RootOf(top);
      }
    }
    for (int id = 0; id < std::ssize(graph_.values); ++id) NoteValue(id);
    for (const Node& node : graph_.nodes) NoteOperands(node);
    while (KeepAveragesOfFloats()) {
    }
    for (int id = 0; id < std::ssize(graph_.values); ++id) {
      const Family& family = FamilyOf(id);
      if (!family.is_bytes()) continue;
      graph_.values[id].format.dtype = DType::kUInt8;
      graph_.values[id].quantization = family.quantization;
    }
    for (Node& node : graph_.nodes) Replace(node);
  }

 private:
  struct Family {
    std::optional<Quantization> quantization;
    float low = 0, high = 0;
    bool must_be_float = false;
    // Whether an int8 product reads or writes it. If not, bytes gain little.
    bool meets_product = false;

    bool is_bytes() const { return meets_product && !must_be_float; }
  };

  int RootOf(int id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  Family& FamilyOf(int id) { return families_[RootOf(id)]; }

  std::optional<PoolingSpec> PoolingOf(const Node& node) const {
    const auto* pool = std::get_if<role::Pool>(&node.traits.role);
    if (!pool) return {};
    return pool->geometry({.shape = graph_.values[node.bottoms[0].id].shape});
  }
  bool TakesMaxima(const Node& node) const {
    const std::optional<PoolingSpec> pooling = PoolingOf(node);
    return pooling && pooling->method == PoolMethod::kMax;
  }
  // An average of bytes is summed in 32 bits.
  bool MayOverflow(const Node& node) const {
    const std::optional<PoolingSpec> pooling = PoolingOf(node);
    return pooling && pooling->window.taps() > INT_MAX / UINT8_MAX;
  }
  bool OnlyMoves(const Node& node) const {
    return IsAnyOf<role::Join, role::Cut, role::Alias>(node.traits.role) || TakesMaxima(node);
  }

  // Returns the chain that the node would run in int8, or nullopt if it has no int8 operation.
  static std::optional<Chain> ChainOf(const Node& node) {
    const auto* fused = dynamic_cast<const Chain*>(node.descriptor.get());
    if (fused && (node.int8 || !fused->head)) return *fused;
    if (!node.int8 && !IsAnyOf<role::Pool>(node.traits.role)) return {};
    Chain chain;
    chain.head = {node.traits.role};
    return chain;
  }

  void NoteValue(int id) {
    const Value& value = graph_.values[id];
    Family& family = FamilyOf(id);
    const bool is_channels_last =
        value.format.layout == Layout::kChannelsLast || value.shape.num_axes() == 2;
    family.must_be_float |= value.exposed || !value.quantization || !is_channels_last;
    if (!value.quantization) return;
    family.low = std::min(family.low, value.quantization->low());
    family.high = std::max(family.high, value.quantization->high());
    const bool agrees = family.quantization.value_or(*value.quantization) == *value.quantization;
    family.quantization =
        agrees ? value.quantization : Quantization::Covering(family.low, family.high);
  }

  void NoteOperands(const Node& node) {
    if (OnlyMoves(node)) return;
    const std::optional<Chain> chain = MayOverflow(node) ? std::nullopt : ChainOf(node);
    const int addend = chain ? StageList(chain->epilogue, "").first_addend().value_or(0) : 0;
    const auto note = [&](int id, bool may_be_bytes) {
      FamilyOf(id).must_be_float |= !may_be_bytes;
      FamilyOf(id).meets_product |= node.int8 != nullptr;
    };
    for (int i = 0; i < std::ssize(node.bottoms); ++i)
      note(node.bottoms[i].id, chain && (i == 0 || i == addend));
    for (const int top : node.tops) note(top, chain.has_value());
  }

  // Average pooling of floats must give floats. Returns whether that rule changes any family.
  bool KeepAveragesOfFloats() {
    bool has_changed = false;
    for (const Node& node : graph_.nodes) {
      if (!IsAnyOf<role::Pool>(node.traits.role) || FamilyOf(node.bottoms[0].id).is_bytes())
        continue;
      has_changed |= !std::exchange(FamilyOf(node.tops[0]).must_be_float, true);
    }
    return has_changed;
  }

  Coding CodingOf(int id) const {
    const Value& value = graph_.values[id];
    return value.format.dtype == DType::kUInt8 ? value.quantization : std::nullopt;
  }

  void Replace(Node& node) const {
    std::optional<Chain> chain = ChainOf(node);
    if (!chain) return;
    const int x = node.bottoms[0].id;
    Int8Codings codings{CodingOf(x), CodingOf(node.tops[0])};
    if (const std::optional<int> addend = StageList(chain->epilogue, "").first_addend())
      codings.addend = CodingOf(node.bottoms[*addend].id);
    if (!node.int8 && !codings.x && !codings.y && !codings.addend) return;
    const auto step = std::make_shared<Int8Step>();
    step->chain = std::move(*chain);
    step->codings = codings;
    step->input = graph_.values[x].quantization.value_or(Quantization());
    step->settings = node.int8;
    node.descriptor = step;
  }

  Graph& graph_;
  // A union-find forest over the values. Each family is stored at the index of its root.
  std::vector<int> parents_;
  std::vector<Family> families_;
};

}  // namespace

void Quantize(Graph& graph) { Quantizer(graph).Run(); }

}  // namespace crema
