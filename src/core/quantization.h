#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

namespace crema {

// Affine quantization: a byte q stands for scale·(q - zero_point), so 0 is represented exactly.
struct Quantization {
  static constexpr int kLargestByte = 255;
  // Within these limits, neither a scale nor its inverse overflows in the kernels' products.
  static constexpr float kLeastScale = 1e-18f, kMostScale = 1e18f;

  float scale = 1;
  int zero_point = 0;

  // Returns the finest quantization whose range includes `low`, `high` and 0.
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

// One output channel's weights, quantized to the range -127 to 127.
struct RoundedFilter {
  std::vector<int8_t> values;  // Shaped (input channels of the group, kernel taps).
  float scale;
  float bias;  // Added to the output, to correct the mean error from rounding the weights.
};

}  // namespace crema
