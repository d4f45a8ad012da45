#include "ops/copy.h"

#include <algorithm>

#include "backend/launch.h"
#include "core/check.h"
#include "ops/arithmetic_kernel.h"
#include "ops/copy_kernel.h"

namespace crema {
namespace {

// In the order of the target's memory, with neighbours joined where both sides allow.
CopyAxes Simplify(std::vector<CopyAxis> axes) {
  std::ranges::stable_sort(axes, std::greater{}, &CopyAxis::to);
  CopyAxes simple;
  for (const CopyAxis& axis : axes) {
    CopyAxis* last = simple.num_axes > 0 ? &simple.axes[simple.num_axes - 1] : nullptr;
    if (last && last->from == axis.size * axis.from && last->to == axis.size * axis.to) {
      *last = {last->size * axis.size, axis.from, axis.to};
    } else {
      Require(simple.num_axes < CopyAxes::kMaxAxes, "cannot rearrange more than ",
              CopyAxes::kMaxAxes, " separate axes");
      simple.axes[simple.num_axes++] = axis;
    }
    simple.count *= axis.size;
  }
  return simple;
}

}  // namespace

View::View(const Tensor& tensor) : dtype_(tensor.dtype) {
  const Shape& shape = tensor.shape;
  for (int axis = 0; axis < shape.num_axes(); ++axis) {
    int64_t stride = shape.count(axis + 1);
    if (tensor.layout == Layout::kChannelsLast && axis > 0) {
      stride = axis == 1 ? 1 : stride * shape[1];
    }
    axes_.push_back({shape[axis], stride});
  }
}

View& View::Narrow(int axis, int64_t first, int64_t size) {
  offset_ += first * axes_[axis].stride;
  axes_[axis].size = size;
  return *this;
}

View& View::Split(int axis, int64_t outer) {
  const int64_t inner = axes_[axis].size /= outer;
  axes_.insert(axes_.begin() + axis, {outer, inner * axes_[axis].stride});
  return *this;
}

View& View::Repeat(int axis, int64_t times) {
  axes_.insert(axes_.begin() + axis, {times, 0});
  return *this;
}

View& View::Flip(int axis) {
  offset_ += (axes_[axis].size - 1) * axes_[axis].stride;
  axes_[axis].stride = -axes_[axis].stride;
  return *this;
}

View& View::Permute(const std::vector<int>& order) {
  const std::vector<Axis> old = axes_;
  for (size_t i = 0; i < order.size(); ++i) axes_[i] = old[order[i]];
  return *this;
}

void Copy(Device& device, const void* from, const View& from_view, Destination to,
          const View& to_view) {
  if (!to) return;
  std::vector<CopyAxis> kept, summed;
  for (size_t i = 0; i < to_view.axes().size(); ++i) {
    const auto [size, stride] = to_view.axes()[i];
    if (size == 1) continue;
    (stride == 0 ? summed : kept).push_back({size, from_view.axes()[i].stride, stride});
  }
  CopyAxes outer = Simplify(kept);
  const CopyAxis inner = outer.num_axes > 0 ? outer.axes[--outer.num_axes] : CopyAxis{1, 1, 1};
  outer.count /= inner.size;
  const Runs runs{inner.size};
  VisitType(to_view.dtype(), [&]<class T>() {
    const Sink<T> sink{static_cast<T*>(to.data) + to_view.offset(), to.accumulate};
    ForEachRow(device, outer.count * runs.per_row(), runs.length(),
               CopyStrided<T>{outer, Simplify(summed), inner, runs,
                              static_cast<const T*>(from) + from_view.offset(), sink});
  });
}

void Copy(Device& device, const Tensor& from, Destination to) {
  if (to) Map(device, Times{1}, to, from);
}

}  // namespace crema
