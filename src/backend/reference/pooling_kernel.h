#pragma once

#include <cfloat>

#include "backend/kernel.h"
#include "backend/pooling.h"

namespace crema {

CREMA_HOST_DEVICE inline int AverageDivisor(const Window& window, PoolMethod method,
                                            int64_t position) {
  const auto taps = [&](const WindowAxis& axis, int64_t output) {
    const int at = static_cast<int>(output);
    if (method == PoolMethod::kAverage) return AveragedTaps(axis, at);
    int inside = 0;
    for (int tap = 0; tap < axis.kernel; ++tap) inside += axis.Contains(axis.Source(at, tap));
    return inside > 0 ? inside : 1;
  };
  const int64_t row = position / window.width.output;
  return taps(window.depth, row / window.height.output) *
         taps(window.height, row % window.height.output) *
         taps(window.width, position % window.width.output);
}

template <class T>
struct PoolForward {
  Window window;
  FeatureMaps input, output;
  PoolMethod method;
  const T* x;
  T* y;
  int* winners;  // The tap that gave each maximum. Null if there is no backward run.

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const FeatureMaps::Place at = output.Locate(index);
    Real<T> sum = 0, best = -FLT_MAX;
    int winner = -1;
    for (int tap = 0; tap < window.taps(); ++tap) {
      const int64_t source = window.Source(at.position, tap);
      if (source < 0) continue;
      const Real<T> value = x[input.Offset(at.image, at.channel, source)];
      sum += value;
      if (value > best) {
        best = value;
        winner = tap;
      }
    }
    y[output.Offset(index)] =
        T(method == PoolMethod::kMax ? best : sum / AverageDivisor(window, method, at.position));
    if (winners) winners[output.Offset(index)] = winner;
  }
};
CREMA_KERNEL(PoolForward);

template <class T>
struct PoolBackward {
  Window window;
  FeatureMaps input, output;
  PoolMethod method;
  const int* winners;  // Null for an average.
  const T* dy;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const FeatureMaps::Place at = input.Locate(index);
    Real<T> sum = 0;
    window.ForEachReader(at.position, [&](int64_t position, int tap) {
      const int64_t reader = output.Offset(at.image, at.channel, position);
      if (!winners) {
        sum += Real<T>(dy[reader]) / AverageDivisor(window, method, position);
      } else if (winners[reader] == tap) {
        sum += dy[reader];
      }
    });
    dx.Put(input.Offset(index), sum);
  }
};
CREMA_KERNEL(PoolBackward);

}  // namespace crema
