#include "graph/view_layer.h"

#include "ops/copy.h"

namespace crema {
namespace {

// Calls copy(index, the part's view, its place in the whole) for each of `parts` that needs a copy.
// A part needs none if its address, memory_of(index), is already its place in `memory`, which holds
// the whole.
template <class MemoryOf, class CopyPart>
void ForEachStrayPart(const Role& role, const std::vector<Tensor>& parts, const Tensor& whole,
                      const void* memory, MemoryOf memory_of, CopyPart copy) {
  const auto* join = std::get_if<role::Join>(&role);
  const auto* cut = std::get_if<role::Cut>(&role);
  int64_t first = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    // An alias with a different shape is dense, so it can be viewed with the whole's shape.
    Tensor part = parts[i];
    View place(whole);
    if (join || cut) {
      const int axis = whole.shape.Axis(join ? join->axis : cut->axis);
      place.Narrow(axis, first, part.shape[axis]);
      first += part.shape[axis];
    } else {
      part.shape = whole.shape;
    }
    const auto* start =
        static_cast<const std::byte*>(memory) + place.offset() * SizeOf(whole.dtype);
    if (part.count() > 0 && memory_of(i) != start) copy(i, View(part), place);
  }
}

}  // namespace

Traits ViewLayer::traits(std::span<const Shape> /*bottoms*/) const {
  return {.layouts = keeps_axes() ? Layouts::kAny : Layouts::kNchw,
          .types = Types::kAny,
          .backward_bottoms = Reads::kNone,
          .backward_tops = Reads::kNone,
          .takes_strides = keeps_axes(),
          .role = role()};
}

void ViewLayer::Forward(const Frame& f) const {
  const Role own = role();
  if (IsAnyOf<role::Join>(own)) {
    ForEachStrayPart(
        own, f.bottoms, f.tops[0], f.tops[0].data, [&](size_t i) { return f.bottoms[i].data; },
        [&](size_t i, const View& part, const View& place) {
          Copy(f.device, f.bottoms[i].data, part, f.tops[0], place);
        });
  } else {
    ForEachStrayPart(
        own, f.tops, f.bottoms[0], f.bottoms[0].data, [&](size_t i) { return f.tops[i].data; },
        [&](size_t i, const View& part, const View& place) {
          Copy(f.device, f.bottoms[0].data, place, f.tops[i], part);
        });
  }
}

void ViewLayer::Backward(const Frame& f) const {
  const Role own = role();
  if (IsAnyOf<role::Join>(own)) {
    ForEachStrayPart(
        own, f.bottoms, f.tops[0], f.top_diffs[0].data,
        [&](size_t i) { return f.bottom_diffs[i].data; },
        [&](size_t i, const View& part, const View& place) {
          Copy(f.device, f.top_diffs[0].data, place, f.bottom_diffs[i], part);
        });
  } else {
    Destination dx = f.bottom_diffs[0];
    ForEachStrayPart(
        own, f.tops, f.bottoms[0], dx.data, [&](size_t i) { return f.top_diffs[i].data; },
        [&](size_t i, const View& part, const View& place) {
          Copy(f.device, f.top_diffs[i].data, part, dx, place);
          dx.accumulate |= IsAnyOf<role::Alias>(own);
        });
  }
}

}  // namespace crema
