#include <algorithm>

#include "graph/passes/views.h"

namespace crema {
namespace {

// Returns the number of rows in the value, seen as a matrix whose columns cover `axis` and the axes
// that follow it in memory.
int64_t RowsBefore(const Value& value, int axis) {
  const Shape& shape = value.shape;
  if (value.format.layout == Layout::kNchw || axis == 0) return shape.count(0, axis);
  return shape[0] * shape.count(2, axis == 1 ? shape.num_axes() : axis);
}

// Visits the nodes in order, and merges their values into shared buffers. Each column of a buffer
// is written once, by one node, and a buffer grows only into unused columns, so views never disturb
// one another. The exception is a top that overwrites a bottom, once all values in those columns
// are dead.
class ViewMaker {
 public:
  ViewMaker(const Graph& graph, const ViewPolicy& policy)
      : graph_(graph),
        policy_(policy),
        overwrites_(policy.strides && !graph.backward()),
        has_diff_(graph.FindDiffs()),
        last_reader_(graph.values.size(), -1) {
    std::vector<bool> takes_strides(graph.values.size(), policy.strides);
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      const Node& node = graph.nodes[index];
      for (const Operand& bottom : node.bottoms) {
        last_reader_[bottom.id] = index;
        if (!node.traits.takes_strides) takes_strides[bottom.id] = false;
      }
      for (const int top : node.tops) {
        if (!node.traits.takes_strides) takes_strides[top] = false;
      }
    }
    for (int id = 0; id < std::ssize(graph.values); ++id) {
      const Value& value = graph.values[id];
      const bool is_image = value.format.layout == Layout::kChannelsLast;
      regions_.push_back({id, 0, value.shape.count()});
      groups_.push_back({.members = {id},
                         .live = {id},
                         .end = value.shape.count(),
                         .strided_rows = is_image && takes_strides[id] ? RowsBefore(value, 1) : 0});
    }
  }

  Views Run() && {
    Views views;
    for (int index = 0; index < std::ssize(graph_.nodes); ++index)
      views.is_elided.push_back(policy_.shares && Visit(index));
    for (int id = 0; id < std::ssize(groups_); ++id) views.buffers.push_back(MatrixOf(id));
    for (Region region : regions_) {
      const int64_t origin = groups_[region.buffer].begin;
      views.regions.push_back({region.buffer, region.begin - origin, region.end - origin});
    }
    return views;
  }

 private:
  // The values of one buffer.
  struct Group {
    std::vector<int> members;
    std::vector<int> live;       // The members, less some that no later node reads.
    int64_t begin = 0, end = 0;  // The buffer's extent, which can grow at both ends.
    int64_t rows = 0;            // 0 (undecided) while every member fills the whole buffer.
    int64_t strided_rows = 0;    // The row count at which every member may be strided, or 0.

    bool Allows(int64_t wanted) const { return rows == 0 || rows == wanted; }
  };

  // Pixels that are a large power of two apart all fall into a few sets of a CPU's cache. In
  // inference, a cache line of padding after each spreads them out. Training's sweeps prefer dense
  // values.
  Views::Matrix MatrixOf(int buffer) const {
    constexpr int64_t kCrowdedBytes = 512, kLineBytes = 64;
    const Group& group = groups_[buffer];
    const Value& value = graph_.values[buffer];
    const int64_t size = group.end - group.begin, pixels = group.strided_rows;
    const auto value_bytes = static_cast<int64_t>(SizeOf(value.format.dtype));
    const bool may_pad = policy_.shares && overwrites_ && !value.exposed && size > 0 &&
                         pixels > 1 && group.Allows(pixels);
    if (may_pad && size * value_bytes % (pixels * kCrowdedBytes) == 0)
      return {size + pixels * kLineBytes / value_bytes, pixels};
    return {size, std::max<int64_t>(group.rows, 1)};
  }

  Group& GroupOf(int value) { return groups_[regions_[value].buffer]; }
  int64_t CountOf(int value) const { return graph_.values[value].shape.count(); }

  // Returns whether the node has nothing left to do.
  bool Visit(int index) {
    const Node& node = graph_.nodes[index];
    const Role& role = node.traits.role;
    if (const auto* join = std::get_if<role::Join>(&role)) return Join(node, join->axis);
    if (const auto* cut = std::get_if<role::Cut>(&role)) return Cut(node, cut->axis);
    if (IsAnyOf<role::Alias>(role) || IsEmptyConversion(node)) {
      const auto alias = [&](int top) {
        return MayShare(node.bottoms[0], top) && Alias(node.bottoms[0].id, top);
      };
      return std::ranges::count_if(node.tops, alias) == std::ssize(node.tops);
    }
    if (node.traits.overwrites && overwrites_) Overwrite(index);
    return false;
  }

  // Whether the node converts between layouts that coincide for this shape, so that nothing moves.
  bool IsEmptyConversion(const Node& node) const {
    if (!node.is_conversion) return false;
    const Value &from = graph_.values[node.bottoms[0].id], &to = graph_.values[node.tops[0]];
    const FeatureMaps maps = Tensor{nullptr, from.shape}.maps();
    return from.format.dtype == to.format.dtype && (maps.channels == 1 || maps.positions == 1);
  }

  // Sharing the data means sharing the diff, so a gradient must flow from the one to the other.
  bool MayShare(const Operand& bottom, int top) const {
    return !graph_.values[bottom.id].exposed && !graph_.values[top].exposed &&
           graph_.values[bottom.id].format.dtype == graph_.values[top].format.dtype &&
           CountOf(bottom.id) > 0 && CountOf(top) > 0 &&
           (bottom.gradient || (!has_diff_[bottom.id] && !has_diff_[top]));
  }

  bool IsAligned(int value, int64_t offset) const {
    return offset * SizeOf(graph_.values[value].format.dtype) % policy_.alignment == 0;
  }

  // Moves all of one value's group into another's, so that `moved` begins at `offset` in `anchor`.
  void Merge(int anchor, int64_t offset, int moved) {
    // The smaller group is the one to be renumbered, which keeps the whole pass near linear.
    if (GroupOf(moved).members.size() > GroupOf(anchor).members.size())
      return Merge(moved, -offset, anchor);
    Group &kept = GroupOf(anchor), gone = std::exchange(GroupOf(moved), {});
    const int buffer = regions_[anchor].buffer;
    const int64_t shift = regions_[anchor].begin + offset - regions_[moved].begin;
    for (const int member : gone.members) {
      Region& region = regions_[member];
      region = {buffer, region.begin + shift, region.end + shift};
    }
    kept.members.insert(kept.members.end(), gone.members.begin(), gone.members.end());
    kept.live.insert(kept.live.end(), gone.live.begin(), gone.live.end());
    kept.begin = std::min(kept.begin, gone.begin + shift);
    kept.end = std::max(kept.end, gone.end + shift);
    kept.rows = std::max(kept.rows, gone.rows);
    if (kept.strided_rows != gone.strided_rows) kept.strided_rows = 0;
  }

  // Makes `top` share the region of `old`. Returns false if `top` cannot take that region's stride.
  bool Alias(int old, int top) {
    const Group& group = GroupOf(old);
    const bool is_strided = group.rows > 1 && CountOf(old) < group.end - group.begin;
    if (is_strided && GroupOf(top).strided_rows != group.rows) return false;
    Merge(old, 0, top);
    return true;
  }

  bool Cut(const Node& node, int64_t axis) {
    const int whole = node.bottoms[0].id;
    const int64_t rows = RowsBefore(graph_.values[whole], graph_.values[whole].shape.Axis(axis));
    bool is_complete = true;
    int64_t offset = 0;
    for (const int top : node.tops) {
      const bool fits =
          MayShare(node.bottoms[0], top) && GroupOf(whole).Allows(rows) &&
          (rows == 1 || (CutsChannels(whole, axis) && GroupOf(top).strided_rows == rows)) &&
          IsAligned(top, offset);
      if (fits) {
        Merge(whole, offset, top);
        GroupOf(top).rows = rows;
      }
      is_complete &= fits;
      offset += CountOf(top);
    }
    return is_complete;
  }

  bool CutsChannels(int value, int64_t axis) const {
    return graph_.values[value].shape.Axis(axis) == 1;
  }

  // Parts that already lie side by side in one buffer join the top together.
  struct Neighbours {
    int first_part;      // The index of a value.
    int64_t begin, end;  // The parts' range within the top.
  };

  bool Join(const Node& node, int64_t axis) {
    const int top = node.tops[0];
    const int64_t rows = RowsBefore(graph_.values[top], graph_.values[top].shape.Axis(axis));
    if (rows > 1 && !CutsChannels(top, axis)) return false;
    const bool top_takes_strides = rows == 1 || GroupOf(top).strided_rows == rows;
    int64_t offset = 0, joined = 0;
    std::vector<Neighbours> runs;
    for (const Operand& part : node.bottoms) {
      const int64_t begin = std::exchange(offset, offset + CountOf(part.id));
      if (!MayShare(part, top)) continue;
      if (!runs.empty() && Continues(runs.back(), part.id, begin)) {
        runs.back().end = offset;
      } else {
        runs.push_back({part.id, begin, offset});
      }
    }
    for (const Neighbours& run : runs) {
      const Group& group = GroupOf(run.first_part);
      const int64_t start = regions_[run.first_part].begin;
      // The rest of the parts' buffer may extend past the top's ends, but not over its other parts.
      const bool has_left = group.begin<start, has_right = group.end> start + run.end - run.begin;
      const bool fits = regions_[run.first_part].buffer != regions_[top].buffer &&
                        group.Allows(rows) && (rows == 1 || group.strided_rows == rows) &&
                        IsAligned(top, run.begin) && (!has_left || run.begin == 0) &&
                        (!has_right || run.end == offset) &&
                        (top_takes_strides || (!has_left && !has_right));
      if (!fits) continue;
      Merge(top, run.begin, run.first_part);
      GroupOf(top).rows = rows;
      joined += run.end - run.begin;
    }
    return joined == offset && offset > 0;
  }

  bool Continues(const Neighbours& run, int part, int64_t begin) const {
    const Region& first = regions_[run.first_part];
    return run.end == begin && regions_[part].buffer == first.buffer &&
           regions_[part].begin == first.begin + begin - run.begin;
  }

  // Lets a sum overwrite its addend in place. Besides saving memory, that keeps the sum next to
  // whatever the addend was concatenated with, as in a dual path network.
  void Overwrite(int index) {
    const Node& node = graph_.nodes[index];
    const Operand& old = node.bottoms[*node.traits.overwrites];
    if (!MayShare(old, node.tops[0]) || std::ranges::count(node.bottoms, old.id, &Operand::id) > 1)
      return;
    std::vector<int>& live = GroupOf(old.id).live;
    std::erase_if(live, [&](int member) { return last_reader_[member] < index; });
    const auto is_needed = [&](int member) {
      return regions_[member].Overlaps(regions_[old.id]) &&
             (member != old.id || last_reader_[member] > index);
    };
    if (std::ranges::none_of(live, is_needed)) Alias(old.id, node.tops[0]);
  }

  const Graph& graph_;
  ViewPolicy policy_;
  bool overwrites_;
  std::vector<bool> has_diff_;
  std::vector<int> last_reader_;
  std::vector<Region> regions_;
  std::vector<Group> groups_;
};

}  // namespace

Views MakeViews(const Graph& graph, const ViewPolicy& policy) {
  return ViewMaker(graph, policy).Run();
}

}  // namespace crema
