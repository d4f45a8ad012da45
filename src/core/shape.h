#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string_view>
#include <vector>

namespace crema {

// The sizes of a blob's axes, in Caffe's order. A shape with no axes holds one value.
// It never allocates, so a step may make and copy shapes freely.
class Shape {
 public:
  static constexpr int kMaxAxes = 32;
  static constexpr int64_t kMaxCount = int64_t{1} << 34;

  Shape() = default;
  // Both constructors throw if a size is negative, or if the shape exceeds the limits above.
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);

  int num_axes() const { return num_axes_; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return begin() + num_axes_; }
  std::vector<int64_t> sizes() const { return {begin(), end()}; }
  int64_t operator[](int axis) const { return sizes_[axis]; }

  // The number of values in the axes [first, last).
  int64_t count(int first, int last) const;
  int64_t count(int first = 0) const { return count(first, num_axes()); }

  // Resolves an axis from a prototxt, where -1 means the last. If the shape has no such axis, it
  // throws a FieldError for `field`.
  int Axis(int64_t axis, std::string_view field = "axis") const;

  // The axes [first, last).
  Shape Slice(int first, int last) const;
  Shape With(int axis, int64_t size) const;
  Shape Append(int64_t size) const;
  Shape Append(const Shape& axes) const;

  bool operator==(const Shape& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

 private:
  int num_axes_ = 0;
  std::array<int64_t, kMaxAxes> sizes_{};
};

// Prints (64, 3, 28, 28).
std::ostream& operator<<(std::ostream& out, const Shape& shape);

constexpr int64_t DivideUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t RoundUp(int64_t value, int64_t multiple) {
  return DivideUp(value, multiple) * multiple;
}

}  // namespace crema
