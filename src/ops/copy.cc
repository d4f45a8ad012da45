#include "ops/copy.h"

#include <algorithm>

#include "backend/launch.h"
#include "core/check.h"
#include "ops/arithmetic_kernel.h"
#include "ops/copy_kernel.h"

namespace crema {
namespace {

// Sorts the axes into the target's memory order, and merges adjacent axes that are contiguous in
// both the source and the target.
CopyAxes Simplify(std::span<CopyAxis> axes) {
  std::ranges::sort(axes, std::greater{},
                    [](const CopyAxis& a) { return std::pair(a.to, a.from); });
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
      stride = axis == 1 ? 1 : stride * tensor.maps().stride();
    } else if (tensor.pixel_stride > 0) {
      stride = shape.count(2) * tensor.pixel_stride;
    }
    axes_[num_axes_++] = {shape[axis], stride};
  }
}

void View::Insert(int axis, Axis inserted) {
  Require(num_axes_ < kMaxAxes, "cannot rearrange more than ", kMaxAxes, " axes");
  std::shift_right(axes_.begin() + axis, axes_.begin() + ++num_axes_, 1);
  axes_[axis] = inserted;
}

View& View::Narrow(int axis, int64_t first, int64_t size) {
  offset_ += first * axes_[axis].stride;
  axes_[axis].size = size;
  return *this;
}

View& View::Split(int axis, int64_t outer) {
  const int64_t inner = axes_[axis].size /= outer;
  Insert(axis, {outer, inner * axes_[axis].stride});
  return *this;
}

View& View::Repeat(int axis, int64_t times) {
  Insert(axis, {times, 0});
  return *this;
}

View& View::Flip(int axis) {
  offset_ += (axes_[axis].size - 1) * axes_[axis].stride;
  axes_[axis].stride = -axes_[axis].stride;
  return *this;
}

View& View::Permute(std::span<const int> order) {
  const auto old = axes_;
  for (size_t i = 0; i < order.size(); ++i) axes_[i] = old[order[i]];
  return *this;
}

void Copy(Device& device, const void* from, const View& from_view, Destination to,
          const View& to_view) {
  if (!to) return;
  std::array<CopyAxis, View::kMaxAxes> axes;
  size_t count = 0;
  for (size_t i = 0; i < to_view.axes().size(); ++i) {
    const auto [size, stride] = to_view.axes()[i];
    if (size != 1) axes[count++] = {size, from_view.axes()[i].stride, stride};
  }
  CopyAxis *const first = axes.data(), *const last = first + count;
  CopyAxis* const summed =
      std::partition(first, last, [](const CopyAxis& axis) { return axis.to != 0; });
  CopyAxes outer = Simplify({first, summed});
  const CopyAxis inner = outer.num_axes > 0 ? outer.axes[--outer.num_axes] : CopyAxis{1, 1, 1};
  outer.count /= inner.size;
  const Runs runs{inner.size};
  const auto copy = [&]<class T>() {
    const Sink<T> sink{static_cast<T*>(to.data) + to_view.offset(), to.accumulate};
    ForEachRow(device, outer.count * runs.per_row(), runs.length(),
               CopyStrided<T>{outer, Simplify({summed, last}), inner, runs,
                              static_cast<const T*>(from) + from_view.offset(), sink});
  };
  if (to_view.dtype() == DType::kUInt8) return copy.operator()<uint8_t>();
  VisitType(to_view.dtype(), copy);
}

void Copy(Device& device, const Tensor& from, Destination to) {
  if (to) Map(device, Times{1}, to, from);
}

}  // namespace crema
