#include "core/shape.h"

#include <algorithm>
#include <ostream>

#include "core/check.h"

namespace crema {

Shape::Shape(std::span<const int64_t> sizes) : num_axes_(static_cast<int>(sizes.size())) {
  Require(sizes.size() <= kMaxAxes, "a blob has at most ", kMaxAxes, " axes, not ", sizes.size());
  std::ranges::copy(sizes, sizes_.begin());
  int64_t values = 1;
  for (const int64_t size : sizes) {
    Require(size >= 0, "the shape ", *this, " has a negative size");
    Require(size <= kMaxCount / values, "the shape ", *this, " is past the limit of ", kMaxCount,
            " values in a blob");
    values *= std::max<int64_t>(size, 1);
  }
}

int64_t Shape::count(int first, int last) const {
  int64_t values = 1;
  for (int axis = first; axis < last; ++axis) values *= sizes_[axis];
  return values;
}

int Shape::Axis(int64_t axis, std::string_view field) const {
  RequireField(axis >= -num_axes() && axis < num_axes(), field, axis,
               " is not an axis of the shape ", *this);
  return static_cast<int>(axis < 0 ? axis + num_axes() : axis);
}

Shape Shape::Slice(int first, int last) const {
  return Shape(std::span(begin() + first, begin() + last));
}

Shape Shape::With(int axis, int64_t size) const {
  std::array<int64_t, kMaxAxes> sizes = sizes_;
  sizes[axis] = size;
  return Shape(std::span(sizes.data(), num_axes_));
}

Shape Shape::Append(const Shape& axes) const {
  std::array<int64_t, 2 * kMaxAxes> sizes{};
  int64_t* last = std::copy(axes.begin(), axes.end(), std::copy(begin(), end(), sizes.data()));
  return Shape(std::span(sizes.data(), last));
}

Shape Shape::Append(int64_t size) const {
  std::array<int64_t, kMaxAxes + 1> sizes{};
  *std::copy(begin(), end(), sizes.data()) = size;
  return Shape(std::span(sizes.data(), num_axes_ + 1));
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '(';
  for (int axis = 0; axis < shape.num_axes(); ++axis) out << (axis ? ", " : "") << shape[axis];
  return out << ')';
}

}  // namespace crema
