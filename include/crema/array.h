#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace crema {

// The sizes of a blob's axes: (batch, channels, height, width) for images.
using Dims = std::vector<int64_t>;

// A view of values in host memory, with the last axis changing fastest. It does not own the values:
// each function that returns a view says how long they stay valid.
template <class Float>
struct BasicArray {
  Dims shape;
  std::span<Float> values;
};

using Array = BasicArray<const float>;
using MutableArray = BasicArray<float>;

}  // namespace crema
