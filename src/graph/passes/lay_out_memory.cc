#include <algorithm>
#include <climits>
#include <map>
#include <span>
#include <utility>

#include "backend/int8.h"
#include "graph/passes/memory_layout.h"

namespace crema {
namespace {

using Action = Schedule::Action;

constexpr int64_t kAlignment = 256;

// An interval of time, including both ends. A time is a position in the schedule.
struct Span {
  int first = INT_MAX, last = -1;

  void Touch(int time) {
    first = std::min(first, time);
    last = std::max(last, time);
  }
  bool empty() const { return last < 0; }
  bool Overlaps(const Span& other) const { return first <= other.last && other.first <= last; }
};

// The lifetime and the size of one block of the arena, and where to store its offset.
struct Life {
  Span span, recomputed;  // A recomputed value needs no memory between these two spans.
  size_t bytes = 0;
  size_t* offset = nullptr;

  void Touch(int time) { (recomputed.empty() ? span : recomputed).Touch(time); }
  bool Overlaps(const Life& other) const {
    return span.Overlaps(other.span) || span.Overlaps(other.recomputed) ||
           recomputed.Overlaps(other.span) || recomputed.Overlaps(other.recomputed);
  }
};

bool IsRead(Reads reads, size_t index) {
  return reads == Reads::kAll || (reads == Reads::kFirst && index == 0);
}

// When each buffer, diff and workspace is needed.
class Lives {
 public:
  Lives(const Graph& graph, const Views& views, const Schedule& schedule,
        const std::vector<std::vector<Workspace>>& workspaces)
      : data(views.buffers.size()),
        diff(views.buffers.size()),
        graph_(graph),
        views_(views),
        wanted_(workspaces) {
    for (const std::vector<Workspace>& each : workspaces) of_workspaces.emplace_back(each.size());
    int time = 0;
    for (const Schedule::Entry& entry : schedule.forward) Note(entry, time++);
    // A step's work on the side stream is known to be done only once the next such step has run.
    std::optional<int> on_side;
    for (const Schedule::Entry& entry : schedule.backward) {
      Note(entry, time);
      if (entry.action == Action::kBackward && graph.nodes[entry.node].traits.uses_side_stream) {
        if (const auto earlier = std::exchange(on_side, entry.node)) NoteReads(*earlier, time);
      }
      ++time;
    }
    if (on_side) NoteReads(*on_side, time);
  }

  std::vector<Life> data, diff;
  std::vector<std::vector<Life>> of_workspaces;

 private:
  int BufferOf(int value) const { return views_.regions[value].buffer; }

  void Note(const Schedule::Entry& entry, int time) {
    const Node& node = graph_.nodes[entry.node];
    switch (entry.action) {
      case Action::kRecompute:
        data[BufferOf(node.tops[0])].recomputed.Touch(time);
        [[fallthrough]];
      case Action::kForward:
        for (const Operand& bottom : node.bottoms) data[BufferOf(bottom.id)].Touch(time);
        for (const int top : node.tops) data[BufferOf(top)].Touch(time);
        return NoteWorkspaces(entry.node, /*unless=*/Workspace::kBackward, time);
      case Action::kZeroDiff:
        return diff[entry.zeroed.buffer].Touch(time);
      case Action::kBackward:
        for (const Operand& bottom : node.bottoms) {
          if (bottom.gradient) diff[BufferOf(bottom.id)].Touch(time);
        }
        NoteReads(entry.node, time);
        return NoteWorkspaces(entry.node, /*unless=*/Workspace::kForward, time);
    }
  }

  // Extends the lifetimes of all that a node's Backward reads to `time`.
  void NoteReads(int index, int time) {
    const Node& node = graph_.nodes[index];
    for (size_t i = 0; i < node.bottoms.size(); ++i) {
      if (IsRead(node.traits.backward_bottoms, i)) data[BufferOf(node.bottoms[i].id)].Touch(time);
    }
    for (size_t i = 0; i < node.tops.size(); ++i) {
      if (IsRead(node.traits.backward_tops, i)) data[BufferOf(node.tops[i])].Touch(time);
      diff[BufferOf(node.tops[i])].Touch(time);
    }
  }

  void NoteWorkspaces(int node, Workspace::Lifetime unless, int time) {
    for (size_t i = 0; i < wanted_[node].size(); ++i) {
      if (wanted_[node][i].lifetime != unless) of_workspaces[node][i].Touch(time);
    }
  }

  const Graph& graph_;
  const Views& views_;
  const std::vector<std::vector<Workspace>>& wanted_;
};

// Returns the lowest offset at which `life` overlaps no placed block that is live at the same time.
// `placed` is sorted by offset.
size_t FirstGap(const std::vector<Life>& placed, const Life& life) {
  size_t offset = 0;
  for (const Life& other : placed) {
    if (!other.Overlaps(life)) continue;
    if (offset + life.bytes <= *other.offset) break;
    offset = std::max(offset, *other.offset + other.bytes);
  }
  return offset;
}

// Places the blocks by first fit, and returns the bytes used. They come largest first, so smaller
// ones fill the gaps. The cost is quadratic, so only large blocks come here: few fit in any memory.
size_t PackTightly(std::span<const Life> lives) {
  size_t bytes = 0;
  std::vector<Life> placed;
  for (const Life& life : lives) {
    *life.offset = FirstGap(placed, life);
    bytes = std::max(bytes, *life.offset + life.bytes);
    const auto offset_of = [](const Life& other) { return *other.offset; };
    placed.insert(std::ranges::upper_bound(placed, *life.offset, {}, offset_of), life);
  }
  return bytes;
}

// Memory that several blocks use in turn. The first block is the largest, and sets the size.
struct Slot {
  size_t offset, bytes;
  std::map<int, int> taken;  // Maps the first time of each occupied span to its last.

  bool IsFree(const Span& span) const {
    const auto after = taken.upper_bound(span.last);
    return span.empty() || after == taken.begin() || std::prev(after)->second < span.first;
  }
};

// Places the blocks in slots from offset `end` on, each in the centre of its slot, and returns the
// new end. The first half of the threads work on the first half of every value, so with a common
// centre each cache line stays with one group of cores. Otherwise each step would write to lines in
// another group's cache, which between chiplets or sockets takes longer than its arithmetic.
//
// `turn` is when the backward run begins. Blocks that are kept until then cannot share a slot, so
// each tries only the few slots that are free then. That keeps the search short in a deep net.
size_t PackCentred(std::span<const Life> lives, size_t end, int turn) {
  const Span at_turn{turn - 1, turn - 1};
  std::vector<Slot> slots;
  std::vector<size_t> all, free_at_turn;
  for (const Life& life : lives) {
    const bool is_kept = life.span.Overlaps(at_turn);
    const std::vector<size_t>& candidates = is_kept ? free_at_turn : all;
    const auto found = std::ranges::find_if(candidates, [&](size_t slot) {
      return slots[slot].IsFree(life.span) && slots[slot].IsFree(life.recomputed);
    });
    const size_t index = found == candidates.end() ? slots.size() : *found;
    if (index == slots.size()) {
      slots.push_back({std::exchange(end, end + life.bytes), life.bytes});
      all.push_back(index);
      if (!is_kept) free_at_turn.push_back(index);
    } else if (is_kept) {
      free_at_turn.erase(found);
    }
    Slot& slot = slots[index];
    *life.offset = slot.offset + (slot.bytes - life.bytes) / 2 / kAlignment * kAlignment;
    for (const Span& span : {life.span, life.recomputed}) {
      if (!span.empty()) slot.taken[span.first] = span.last;
    }
  }
  return end;
}

}  // namespace

MemoryLayout LayOutMemory(const Graph& graph, const Views& views, const Schedule& schedule,
                          const std::vector<std::vector<Workspace>>& workspaces, bool reuse,
                          size_t small_bytes) {
  MemoryLayout layout;
  const Lives found(graph, views, schedule, workspaces);
  std::vector<Life> lives;
  const auto add = [&](Life life, int64_t count, DType dtype, size_t& offset) {
    if (dtype == DType::kUInt8) count += kByteOperandSlack;
    life.bytes = RoundUp(count * SizeOf(dtype), kAlignment);
    life.offset = &offset;
    if (!life.span.empty()) lives.push_back(life);
  };
  layout.data.resize(views.buffers.size());
  layout.diff.resize(views.buffers.size());
  for (size_t id = 0; id < views.buffers.size(); ++id) {
    const Value& value = graph.values[id];
    if (value.exposed) continue;
    add(found.data[id], views.buffers[id].size, value.format.dtype, layout.data[id]);
    add(found.diff[id], views.buffers[id].size, value.format.dtype, layout.diff[id]);
  }
  layout.workspaces.resize(workspaces.size());
  for (size_t node = 0; node < workspaces.size(); ++node) {
    layout.workspaces[node].resize(workspaces[node].size());
    for (size_t i = 0; i < workspaces[node].size(); ++i) {
      const Workspace& wanted = workspaces[node][i];
      add(found.of_workspaces[node][i], wanted.shape.count(), wanted.dtype,
          layout.workspaces[node][i]);
    }
  }

  if (!reuse) {
    for (const Life& life : lives)
      *life.offset = std::exchange(layout.bytes, layout.bytes + life.bytes);
    return layout;
  }
  std::ranges::stable_sort(lives, std::greater{}, &Life::bytes);
  const auto small =
      std::ranges::find_if(lives, [&](const Life& life) { return life.bytes <= small_bytes; });
  layout.bytes = PackCentred({small, lives.end()}, PackTightly({lives.begin(), small}),
                             static_cast<int>(schedule.forward.size()));
  return layout;
}

}  // namespace crema
