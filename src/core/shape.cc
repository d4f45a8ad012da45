#include "core/shape.h"

#include <algorithm>
#include <ostream>

#include "core/check.h"

namespace crema {

Shape::Shape(std::vector<int64_t> sizes) : sizes_(std::move(sizes)) {
  Require(sizes_.size() <= kMaxAxes, "a blob has at most ", kMaxAxes, " axes, not ", sizes_.size());
  int64_t values = 1;
  for (const int64_t size : sizes_) {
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
  return Shape(std::vector(sizes_.begin() + first, sizes_.begin() + last));
}

Shape Shape::With(int axis, int64_t size) const {
  std::vector<int64_t> sizes = sizes_;
  sizes[axis] = size;
  return Shape(std::move(sizes));
}

Shape Shape::Append(const Shape& axes) const {
  std::vector<int64_t> sizes = sizes_;
  sizes.insert(sizes.end(), axes.sizes_.begin(), axes.sizes_.end());
  return Shape(std::move(sizes));
}

Shape Shape::Append(int64_t size) const {
  std::vector<int64_t> sizes = sizes_;
  sizes.push_back(size);
  return Shape(std::move(sizes));
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '(';
  for (int axis = 0; axis < shape.num_axes(); ++axis) out << (axis ? ", " : "") << shape[axis];
  return out << ')';
}

}  // namespace crema
