// Which values share memory, so that Concat, Slice, Reshape and their like need not run.
//
// A buffer is a matrix, and a value is a range of its columns. With one row, that is a dense run of
// memory. With a row for each pixel, it is a range of channels, and so strided. Gradients lie in a
// second buffer of the same form.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace crema {

// A range of a buffer's columns. `begin` and `end` are column numbers times the number of rows, so
// they count elements, and stay the same however the buffer is divided into rows.
struct Region {
  int buffer;
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  bool Overlaps(const Region& other) const {
    return buffer == other.buffer && begin < other.end && other.begin < end;
  }
  bool operator==(const Region&) const = default;
};

struct Views {
  struct Matrix {
    int64_t size = 0, rows = 1;
  };

  // Returns the offset of the region's first element from the start of its buffer, in elements.
  int64_t Offset(const Region& region) const { return region.begin / buffers[region.buffer].rows; }
  // Returns the region's Tensor::pixel_stride, which is 0 if the region is dense.
  int64_t PixelStride(const Region& region) const {
    const auto [size, rows] = buffers[region.buffer];
    return rows == 1 || region.size() == size ? 0 : size / rows;
  }

  std::vector<Region> regions;  // For each value.
  // A buffer has the same index as one of its values. An exposed value has a buffer to itself.
  std::vector<Matrix> buffers;
  std::vector<bool> is_elided;  // For each node, whether views have left it nothing to copy.
};

// The kinds of view that a device's kernels accept.
struct ViewPolicy {
  bool shares = true;    // If false, every value has a buffer of its own.
  bool strides = false;  // Allows strided operands, and tops that overwrite a bottom.
  size_t alignment = 1;  // The alignment of every value's address, in bytes.
};

Views MakeViews(const Graph& graph, const ViewPolicy& policy);

}  // namespace crema
