#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

namespace crema {

// A byte q stands for scale·(q - zero_point), so 0 is exact.
struct Quantization {
  static constexpr int kLargestByte = 255;
  // Between these, neither a scale nor its inverse overflows in the products that kernels form.
  static constexpr float kLeastScale = 1e-18f, kMostScale = 1e18f;

  float scale = 1;
  int zero_point = 0;

  // The finest one that spans these values and 0.
  static Quantization Covering(float low, float high) {
    low = std::min(low, 0.0f);
    high = std::max(high, 0.0f);
    const float scale =
        std::clamp(high / kLargestByte - low / kLargestByte, kLeastScale, kMostScale);
    return {scale, static_cast<int>(std::min<float>(std::round(-low / scale), kLargestByte))};
  }

  float ValueOf(int byte) const { return scale * static_cast<float>(byte - zero_point); }
  float low() const { return ValueOf(0); }
  float high() const { return ValueOf(kLargestByte); }
  bool operator==(const Quantization&) const = default;
};

// How an operand is stored: as bytes or, with no quantization, as float32.
using Coding = std::optional<Quantization>;

// One output channel's weights as bytes, from -127 to 127.
struct RoundedFilter {
  std::vector<int8_t> values;  // (the inputs of its group, taps)
  float scale;
  float bias;  // What rounding takes from the output, on average.
};

}  // namespace crema
