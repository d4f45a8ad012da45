#include <algorithm>
#include <climits>
#include <span>
#include <utility>

#include "graph/passes/passes.h"

namespace crema {
namespace {

constexpr int64_t kAlignment = 256;

// With n nodes, node i runs forward at time i and backward at time 2n - 1 - i.
struct Span {
  int first = INT_MAX, last = -1;

  void Touch(int time) {
    first = std::min(first, time);
    last = std::max(last, time);
  }
  bool Overlaps(const Span& other) const { return first <= other.last && other.first <= last; }
};

struct Life {
  Span span, repeated;  // A value that is made again needs no memory in between.
  size_t bytes = 0;
  size_t* offset = nullptr;

  bool Overlaps(const Life& other) const {
    return span.Overlaps(other.span) || span.Overlaps(other.repeated) ||
           repeated.Overlaps(other.span) || repeated.Overlaps(other.repeated);
  }
};

bool IsRead(Reads reads, size_t index) {
  return reads == Reads::kAll || (reads == Reads::kFirst && index == 0);
}

// Two for each value: its data's, then its diff's.
std::vector<Life> FindLives(const Graph& graph) {
  std::vector<Life> lives(2 * graph.values.size());
  const int count = static_cast<int>(graph.nodes.size());
  int rejoined = 2 * count;  // When the work that a node leaves aside is known to be over.
  for (int forward = 0; forward < count; ++forward) {
    const Node& node = graph.nodes[forward];
    const int backward = 2 * count - 1 - forward;
    const int last_read =
        node.traits.uses_side_stream ? std::exchange(rejoined, backward) : backward;
    const bool runs_backward = node.backward();
    const auto touch = [&](int value, bool kept, bool has_diff) {
      Life& data = lives[2 * value];
      const bool is_repeated = node.recomputes && graph.nodes[*node.recomputes].tops[0] == value;
      data.span.Touch(forward);
      if (runs_backward && kept) (is_repeated ? data.repeated : data.span).Touch(last_read);
      if (has_diff) lives[2 * value + 1].span.Touch(backward);
    };
    for (size_t i = 0; i < node.bottoms.size(); ++i) {
      touch(node.bottoms[i].id, IsRead(node.traits.backward_bottoms, i), node.bottoms[i].gradient);
    }
    for (size_t i = 0; i < node.tops.size(); ++i) {
      touch(node.tops[i], IsRead(node.traits.backward_tops, i), runs_backward);
      if (runs_backward) lives[2 * node.tops[i] + 1].span.Touch(last_read);
    }
  }
  return lives;
}

// The lowest offset clear of all that live at the same time. `placed` is in order of offset.
size_t FirstGap(const std::vector<Life>& placed, const Life& life) {
  size_t offset = 0;
  for (const Life& other : placed) {
    if (!other.Overlaps(life)) continue;
    if (offset + life.bytes <= *other.offset) break;
    offset = std::max(offset, *other.offset + other.bytes);
  }
  return offset;
}

// Returns the bytes used. Largest first, so the small ones fill the gaps.
size_t PackTightly(std::span<const Life> lives, bool reuse) {
  size_t bytes = 0;
  std::vector<Life> placed;
  for (const Life& life : lives) {
    *life.offset = reuse ? FirstGap(placed, life) : bytes;
    bytes = std::max(bytes, *life.offset + life.bytes);
    const auto offset_of = [](const Life& other) { return *other.offset; };
    placed.insert(std::ranges::upper_bound(placed, *life.offset, {}, offset_of), life);
  }
  return bytes;
}

// The first threads take the first half of every value. If values that share memory also share
// their centre, a line then stays with one group of cores. Otherwise each step would write to lines
// in the cache of another, which between chiplets or sockets takes longer than its arithmetic.
size_t PackCentred(std::span<const Life> lives, size_t end) {
  std::vector<std::vector<Life>> slots;  // The first life in each is its largest.
  for (const Life& life : lives) {
    const auto slot = std::ranges::find_if(slots, [&](const std::vector<Life>& tenants) {
      return std::ranges::none_of(tenants, [&](const Life& other) { return other.Overlaps(life); });
    });
    if (slot == slots.end()) {
      *life.offset = std::exchange(end, end + life.bytes);
      slots.push_back({life});
    } else {
      const Life& largest = slot->front();
      *life.offset = *largest.offset + (largest.bytes - life.bytes) / 2 / kAlignment * kAlignment;
      slot->push_back(life);
    }
  }
  return end;
}

}  // namespace

MemoryLayout LayOutMemory(const Graph& graph, bool reuse, size_t cached_bytes) {
  MemoryLayout layout;
  layout.data.assign(graph.values.size(), MemoryLayout::kNone);
  layout.diff = layout.data;

  std::vector<Life> lives = FindLives(graph);
  for (size_t i = 0; i < lives.size(); ++i) {
    const Value& value = graph.values[i / 2];
    if (value.exposed || lives[i].span.last < 0) continue;
    lives[i].offset = &(i % 2 == 0 ? layout.data : layout.diff)[i / 2];
    lives[i].bytes = RoundUp(value.shape.count() * SizeOf(value.format.dtype), kAlignment);
  }
  std::erase_if(lives, [](const Life& life) { return !life.offset; });

  std::ranges::stable_sort(lives, std::greater{}, &Life::bytes);
  const auto cached = std::ranges::find_if(
      lives, [&](const Life& life) { return reuse && life.bytes <= cached_bytes; });
  layout.bytes = PackCentred({cached, lives.end()}, PackTightly({lives.begin(), cached}, reuse));
  return layout;
}

}  // namespace crema
