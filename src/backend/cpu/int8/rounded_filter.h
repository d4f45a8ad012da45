#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/convolution/products.h"
#include "backend/cpu/int8/requantizer.h"

namespace crema::cpu {

inline Direction DirectionOf(const Int8ConvolutionSpec& spec) {
  return spec.is_transposed ? Direction::kBackward : Direction::kForward;
}

// One output channel's weights as bytes, from -127 to 127.
struct RoundedFilter {
  RoundedFilter(const Int8ConvolutionSpec& spec, const void* weights, int64_t channel);

  std::vector<int8_t> values;  // (the inputs of its group, taps)
  // That of a sum of these times the input's values, if those are in their own units.
  Requantizer::Meaning meaning;
};

}  // namespace crema::cpu
