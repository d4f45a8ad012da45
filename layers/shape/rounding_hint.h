#pragma once

#include <cstdlib>
#include <string_view>

#include "core/shape.h"

namespace crema {

// Returns a hint for an error about two shapes that should match, if a spatial axis is off by one.
inline std::string_view RoundingHint(const Shape& a, const Shape& b) {
  for (int axis = 2; axis < a.num_axes() && a.num_axes() == b.num_axes(); ++axis) {
    if (std::abs(a[axis] - b[axis]) != 1) continue;
    return "; note that Pooling rounds its size up and Convolution rounds down, unless Pooling has "
           "round_mode: FLOOR";
  }
  return "";
}

}  // namespace crema
