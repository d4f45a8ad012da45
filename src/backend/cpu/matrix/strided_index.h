#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "backend/cpu/partition.h"

namespace crema::cpu {

// The offsets that nested loops visit, in order: Σ index·stride over up to four axes.
class StridedIndex {
 public:
  struct Axis {
    int64_t size = 1, stride = 0;
  };

  StridedIndex() = default;
  // The outermost axis comes first. Axes that continue one another are merged.
  StridedIndex(std::initializer_list<Axis> axes) {
    int num_axes = 0;
    for (auto axis = std::rbegin(axes); axis != std::rend(axes); ++axis) {
      if (axis->size == 1) continue;
      if (num_axes > 0 && axis->stride == axes_[num_axes - 1].size * axes_[num_axes - 1].stride) {
        axes_[num_axes - 1].size *= axis->size;
      } else {
        axes_[num_axes++] = *axis;
      }
    }
  }
  static StridedIndex Line(int64_t size, int64_t stride) { return {Axis{size, stride}}; }

  int64_t size() const { return axes_[0].size * axes_[1].size * axes_[2].size * axes_[3].size; }
  bool is_line() const { return axes_[1].size == 1; }
  int64_t inner_stride() const { return axes_[0].stride; }

  int64_t operator[](int64_t index) const {
    int64_t offset = 0;
    for (const Axis& axis : axes_) {
      if (index < axis.size) return offset + index * axis.stride;
      offset += index % axis.size * axis.stride;
      index /= axis.size;
    }
    return offset;
  }

  // Writes the offsets of the points in `range`.
  void List(Range range, int64_t* offsets) const {
    const auto [size, stride] = axes_[0];
    for (int64_t index = range.begin; index < range.end;) {
      const int64_t run = std::min(size - index % size, range.end - index);
      int64_t offset = (*this)[index];
      for (int64_t i = 0; i < run; ++i, offset += stride) *offsets++ = offset;
      index += run;
    }
  }

 private:
  std::array<Axis, 4> axes_;  // The innermost first.
};

// Calls visit(rows) for each maximal run of consecutive rows whose offsets are `step` apart.
template <class Visit>
void ForEachEvenRun(std::span<const int64_t> offsets, int64_t step, const Visit& visit) {
  for (int64_t begin = 0, end = 1; begin < std::ssize(offsets); begin = end++) {
    while (end < std::ssize(offsets) && offsets[end] == offsets[end - 1] + step) ++end;
    visit(Range{begin, end});
  }
}

// A matrix whose element (i, j) lies at rows[i] + columns[j]. This describes a dense or a
// transposed matrix, and equally the im2col matrix of a padded image, which is thus never built.
struct MatrixLayout {
  StridedIndex rows, columns;
  int64_t batch_stride = 0;

  MatrixLayout Transposed() const { return {columns, rows, batch_stride}; }
};

}  // namespace crema::cpu
