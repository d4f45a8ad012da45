#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string_view>
#include <vector>

namespace crema {

// The sizes of a blob's axes, in Caffe's order. A shape with no axes holds one value.
class Shape {
 public:
  static constexpr int kMaxAxes = 32;
  static constexpr int64_t kMaxCount = int64_t{1} << 34;

  Shape() = default;
  // Both throw for a negative size, and past the limits above.
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::vector(sizes)) {}
  explicit Shape(std::vector<int64_t> sizes);

  int num_axes() const { return static_cast<int>(sizes_.size()); }
  const std::vector<int64_t>& sizes() const { return sizes_; }
  int64_t operator[](int axis) const { return sizes_[axis]; }

  // The number of values in the axes [first, last).
  int64_t count(int first, int last) const;
  int64_t count(int first = 0) const { return count(first, num_axes()); }

  // The axis that a prototxt means by `axis`, where -1 is the last. Blames `field` if there is
  // none.
  int Axis(int64_t axis, std::string_view field = "axis") const;

  // The axes [first, last).
  Shape Slice(int first, int last) const;
  Shape With(int axis, int64_t size) const;
  Shape Append(int64_t size) const;
  Shape Append(const Shape& axes) const;

  bool operator==(const Shape&) const = default;

 private:
  std::vector<int64_t> sizes_;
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
