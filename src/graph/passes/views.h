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

// Part of a buffer. It counts values over all the rows, so it means the same for any number of
// them.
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

  // In values, from the start of the buffer.
  int64_t Offset(const Region& region) const { return region.begin / buffers[region.buffer].rows; }
  // As Tensor has it: 0 if the region is dense.
  int64_t PixelStride(const Region& region) const {
    const auto [size, rows] = buffers[region.buffer];
    return rows == 1 || region.size() == size ? 0 : size / rows;
  }

  std::vector<Region> regions;  // For each value.
  // Each has the number of one of its values. An exposed value is alone in its own.
  std::vector<Matrix> buffers;
  std::vector<bool> is_elided;  // For each node: whether it has nothing left to move.
};

// What a device's kernels can take.
struct ViewPolicy {
  bool shares = true;    // If not, every value has a buffer of its own.
  bool strides = false;  // Strided operands, and a top in the place of a bottom.
  size_t alignment = 1;  // Of every value, in bytes.
};

Views MakeViews(const Graph& graph, const ViewPolicy& policy);

}  // namespace crema
