#include "io/images/resampling.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace crema {
namespace {

// Keys' cubic convolution kernel, with a = -0.75.
double Cubic(double distance) {
  constexpr double kA = -0.75;
  const double d = std::abs(distance);
  return d <= 1 ? ((kA + 2) * d - kA - 3) * d * d + 1 : kA * (((d - 5) * d + 8) * d - 4);
}

double Sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

// Along one axis, each output is a weighted sum of `length` neighbouring inputs.
class Taps {
 public:
  Taps(int64_t inputs, int64_t outputs, Interpolation method, bool shrinks)
      : inputs_(inputs), step_(1 / (static_cast<double>(outputs) / static_cast<double>(inputs))) {
    const bool averages = method == Interpolation::kArea && shrinks;
    reach_ = averages                             ? static_cast<int64_t>(std::ceil(step_)) + 1
             : method == Interpolation::kNearest  ? 1
             : method == Interpolation::kCubic    ? 4
             : method == Interpolation::kLanczos4 ? 8
                                                  : 2;
    length = std::min(reach_, inputs);
    for (int64_t output = 0; output < outputs; ++output) {
      const double begin = static_cast<double>(output) * step_, end = begin + step_;
      const double centre = begin + step_ / 2 - 0.5;
      const auto around = static_cast<int64_t>(std::floor(centre)) + 1 - reach_ / 2;
      const auto under = static_cast<int64_t>(begin);
      switch (method) {
        case Interpolation::kNearest:
          Add(under, [](double) { return 1.0; });
          break;
        case Interpolation::kArea:
          Add(under, [&](double i) { return Shared(begin, end, i, averages); });
          break;
        case Interpolation::kLinear:
          Add(around, [&](double i) { return 1 - std::abs(i - centre); });
          break;
        case Interpolation::kCubic:
          Add(around, [&](double i) { return Cubic(i - centre); });
          break;
        case Interpolation::kLanczos4:
          Add(around, [&](double i) { return Sinc(i - centre) * Sinc((i - centre) / 4); });
          break;
      }
    }
  }

  int64_t length;
  std::vector<int64_t> firsts;
  std::vector<float> weights;

 private:
  // Returns how much of [begin, end) overlaps input i. If either axis grows, OpenCV uses only two
  // inputs, and gives the second all of the overlap past the first.
  static double Shared(double begin, double end, double i, bool averages) {
    const double last = averages || i <= begin ? std::min(end, i + 1) : end;
    return std::max(0.0, last - std::max(begin, i));
  }

  // Adds the weights of one output, whose inputs begin at `first`. An input past an edge is clamped
  // to that edge.
  template <class Weight>
  void Add(int64_t first, Weight weight) {
    const int64_t kept = firsts.emplace_back(std::clamp<int64_t>(first, 0, inputs_ - length));
    std::vector<double> own(length);
    double sum = 0;
    for (int64_t i = first; i < first + reach_; ++i) {
      const double each = weight(static_cast<double>(i));
      own[std::clamp<int64_t>(i, 0, inputs_ - 1) - kept] += each;
      sum += each;
    }
    for (const double each : own) weights.push_back(static_cast<float>(each / sum));
  }

  int64_t inputs_, reach_;
  double step_;
};

template <int Channels>
void ResampleRow(const float* __restrict from, const Taps& taps, uint8_t* __restrict to) {
  const float* weight = taps.weights.data();
  for (const int64_t first : taps.firsts) {
    float sums[Channels] = {};
    for (int64_t i = first; i < first + taps.length; ++i, ++weight) {
      for (int c = 0; c < Channels; ++c) sums[c] += *weight * from[i * Channels + c];
    }
    for (const float sum : sums) *to++ = static_cast<uint8_t>(std::clamp(sum + 0.5f, 0.f, 255.f));
  }
}

void AddRow(const uint8_t* __restrict from, float weight, int64_t count, float* __restrict to) {
  for (int64_t i = 0; i < count; ++i) to[i] += weight * static_cast<float>(from[i]);
}

}  // namespace

// The vertical filter runs first, since it vectorises, and the horizontal filter then runs only on
// the result's rows.
Bitmap Resample(const Bitmap& image, int64_t height, int64_t width, Interpolation method) {
  if (height == image.height && width == image.width) return image;
  Bitmap result(image.channels, height, width);
  const bool shrinks = height <= image.height && width <= image.width;
  const Taps rows(image.height, height, method, shrinks),
      columns(image.width, width, method, shrinks);
  const auto across = image.channels == 1   ? ResampleRow<1>
                      : image.channels == 3 ? ResampleRow<3>
                                            : ResampleRow<4>;
  std::vector<float> mixed(image.width * image.channels);
  for (int64_t y = 0; y < height; ++y) {
    std::ranges::fill(mixed, 0.f);
    for (int64_t i = 0; i < rows.length; ++i) {
      const float weight = rows.weights[y * rows.length + i];
      if (weight != 0)
        AddRow(image.row(rows.firsts[y] + i), weight, std::ssize(mixed), mixed.data());
    }
    across(mixed.data(), columns, result.row(y));
  }
  return result;
}

}  // namespace crema
