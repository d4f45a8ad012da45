#include "runtime/int8/histogram.h"

#include <numeric>
#include <utility>

namespace crema {

void Histogram::Add(std::span<const float> values) {
  float low = low_, high = high_;
  for (const float value : values) {
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  Reach(std::max(-(low_ = low), high_ = high));
  const float inverse = 1 / width_;
  for (const float value : values)
    counts_[static_cast<int>(value * inverse + kBins / 2.0f)] += value != 0;
}

// Doubles the bins' width, merging them in pairs, until they cover ±magnitude.
void Histogram::Reach(float magnitude) {
  constexpr int kUsable = kBins / 2 - 1;
  if (width_ == 0) width_ = std::max(magnitude / kUsable, Quantization::kLeastScale);
  for (; magnitude / kUsable > width_; width_ *= 2) {
    const auto narrow = std::exchange(counts_, {});
    for (int bin = 0; bin < kBins; ++bin) counts_[kBins / 4 + bin / 2] += narrow[bin];
  }
}

Quantization Histogram::Choose(RangeMethod method) const {
  switch (method) {
    case RangeMethod::kPercentile:
      return Percentile();
    case RangeMethod::kLeastSquaredError:
      return LeastSquaredError();
    case RangeMethod::kMinMax:
      break;
  }
  return Quantization::Covering(low_, high_);
}

Quantization Histogram::Percentile() const {
  const int64_t allowed = std::accumulate(counts_.begin(), counts_.end(), int64_t{0}) / 100'000;
  const auto last_kept = [&](int bin, int step) {
    for (int64_t clipped = 0; bin != kBins / 2 && (clipped += counts_[bin]) <= allowed;)
      bin += step;
    return CentreOf(bin) - static_cast<float>(step) * width_ / 2;
  };
  return Quantization::Covering(std::max(low_, last_kept(0, 1)),
                                std::min(high_, last_kept(kBins - 1, -1)));
}

// Coordinate descent: searches for the best upper end with the lower one fixed, then the reverse,
// and repeats both once.
Quantization Histogram::LeastSquaredError() const {
  constexpr int kSteps = 64;
  std::array<float, 2> best = {low_, high_};
  double least = SquaredError(Quantization::Covering(low_, high_));
  for (const int end : {1, 0, 1, 0}) {
    const float whole = end == 0 ? low_ : high_;
    std::array<float, 2> tried = best;
    for (int step = kSteps; step > 0 && whole != 0; --step) {
      tried[end] = whole * static_cast<float>(step) / kSteps;
      const double error = SquaredError(Quantization::Covering(tried[0], tried[1]));
      if (error >= least) continue;
      least = error;
      best = tried;
    }
  }
  return Quantization::Covering(best[0], best[1]);
}

// Rounding adds a mean squared error of scale²/12, and clipping the squared distance to the range.
double Histogram::SquaredError(Quantization quantization) const {
  const double rounding = 1.0 * quantization.scale * quantization.scale / 12;
  const float low = quantization.low(), high = quantization.high();
  double error = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    const double clipped = CentreOf(bin) - std::clamp(CentreOf(bin), low, high);
    error += static_cast<double>(counts_[bin]) * (rounding + clipped * clipped);
  }
  return error;
}

}  // namespace crema
