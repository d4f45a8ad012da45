#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/quantization.h"

namespace crema {

// How to choose the range that a blob's bytes span. Values outside it are clipped.
enum class RangeMethod {
  kMinMax,
  kPercentile,  // Clips one value in 100,000 at each end.
  kLeastSquaredError,
};

// A histogram of finite values. Its bins widen as larger values arrive, so one pass is enough.
class Histogram {
 public:
  void Add(std::span<const float> values);
  Quantization Choose(RangeMethod method) const;

 private:
  static constexpr int kBins = 4096;  // Half of the bins lie on each side of 0.

  void Reach(float magnitude);
  float CentreOf(int bin) const { return (static_cast<float>(bin) + 0.5f - kBins / 2.0f) * width_; }
  Quantization Percentile() const;
  Quantization LeastSquaredError() const;
  double SquaredError(Quantization quantization) const;

  // Zeros are not counted, since every quantization holds them exactly.
  std::array<int64_t, kBins> counts_{};
  float width_ = 0, low_ = 0, high_ = 0;
};

}  // namespace crema
