#pragma once

#include <algorithm>

#include "backend/convolution.h"

namespace crema::testing {

// Whether cuDNN must take this convolution. It may refuse padding as wide as the kernel, and is not
// trusted with groups over three axes.
inline bool IsOrdinary(const ConvolutionSpec& spec) {
  const auto& [depth, height, width] = spec.window;
  const auto is_ordinary = [](const WindowAxis& a) {
    return std::max(a.pad, a.pad_end) < a.span();
  };
  return is_ordinary(depth) && is_ordinary(height) && is_ordinary(width) &&
         (spec.groups == 1 || depth == WindowAxis{});
}

}  // namespace crema::testing
