#include <algorithm>
#include <map>

#include "graph/passes/schedule.h"

namespace crema {
namespace {

// The parts of each diff buffer that have been written so far.
class WrittenParts {
 public:
  explicit WrittenParts(size_t buffers) : parts_(buffers) {}

  // Marks the region as written, and returns the pieces of it that were not written before.
  std::vector<Region> Write(const Region& region) {
    std::map<int64_t, int64_t>& parts = parts_[region.buffer];  // Maps each begin to its end.
    std::vector<Region> gaps;
    int64_t begin = region.begin, end = region.end, reached = region.begin;
    auto part = parts.upper_bound(begin);
    if (part != parts.begin() && std::prev(part)->second >= begin) --part;
    for (; part != parts.end() && part->first <= region.end; part = parts.erase(part)) {
      if (part->first > reached) gaps.push_back({region.buffer, reached, part->first});
      reached = std::max(reached, part->second);
      begin = std::min(begin, part->first);
      end = std::max(end, part->second);
    }
    if (reached < region.end) gaps.push_back({region.buffer, reached, region.end});
    parts[begin] = end;
    return gaps;
  }

 private:
  std::vector<std::map<int64_t, int64_t>> parts_;
};

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Views& views, const std::vector<bool>& is_given)
      : graph_(graph), views_(views), written_(views.buffers.size()) {
    for (size_t id = 0; id < is_given.size(); ++id) {
      if (is_given[id]) written_.Write(views.regions[id]);
    }
  }

  Schedule Run() && {
    const int count = static_cast<int>(graph_.nodes.size());
    for (int index = 0; index < count; ++index) {
      schedule_.accumulates.emplace_back(graph_.nodes[index].bottoms.size());
      if (!views_.is_elided[index])
        schedule_.forward.push_back({Schedule::Action::kForward, index});
    }
    for (int index = count; index-- > 0;) {
      if (!views_.is_elided[index] && graph_.nodes[index].backward()) AddBackward(index);
    }
    return std::move(schedule_);
  }

 private:
  void Zero(int node, const std::vector<Region>& gaps) {
    for (const Region& gap : gaps)
      schedule_.backward.push_back({Schedule::Action::kZeroDiff, node, gap});
  }

  void AddBackward(int index) {
    const Node& node = graph_.nodes[index];
    for (const int top : node.tops) Zero(index, written_.Write(views_.regions[top]));
    for (size_t i = 0; i < node.bottoms.size(); ++i) {
      if (!node.bottoms[i].gradient) continue;
      // A step either assigns a whole diff or accumulates into all of it. It assigns only if none
      // of the region has been written, and no later bottom of this step overlaps it.
      const Region& region = views_.regions[node.bottoms[i].id];
      const std::vector<Region> gaps = written_.Write(region);
      const bool assigns = gaps == std::vector{region} && !IsWrittenTwice(node, i);
      schedule_.accumulates[index][i] = !assigns;
      if (!assigns) Zero(index, gaps);
    }
    if (node.recomputes)
      schedule_.backward.push_back({Schedule::Action::kRecompute, *node.recomputes});
    schedule_.backward.push_back({Schedule::Action::kBackward, index});
  }

  bool IsWrittenTwice(const Node& node, size_t bottom) const {
    const Region& region = views_.regions[node.bottoms[bottom].id];
    return std::any_of(node.bottoms.begin() + bottom + 1, node.bottoms.end(),
                       [&](const Operand& other) {
                         return other.gradient && views_.regions[other.id].Overlaps(region);
                       });
  }

  const Graph& graph_;
  const Views& views_;
  WrittenParts written_;
  Schedule schedule_;
};

}  // namespace

Schedule MakeSchedule(const Graph& graph, const Views& views, const std::vector<bool>& is_given) {
  return Scheduler(graph, views, is_given).Run();
}

}  // namespace crema
