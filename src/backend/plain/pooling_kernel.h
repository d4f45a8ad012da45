#pragma once

#include <cfloat>

#include "backend/kernel.h"
#include "backend/pooling.h"

namespace crema {

CREMA_HOST_DEVICE inline int AverageDivisor(const Window& window, int64_t position) {
  const int64_t row = position / window.width.output;
  return AveragedTaps(window.depth, static_cast<int>(row / window.height.output)) *
         AveragedTaps(window.height, static_cast<int>(row % window.height.output)) *
         AveragedTaps(window.width, static_cast<int>(position % window.width.output));
}

template <class T>
struct PoolForward {
  Window window;
  FeatureMaps input, output;
  PoolMethod method;
  const T* x;
  T* y;
  int* winners;  // The tap that gave each maximum. Null if there is no backward pass.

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
    y[index] = T(method == PoolMethod::kMax ? best : sum / AverageDivisor(window, at.position));
    if (winners) winners[index] = winner;
  }
};
CREMA_KERNEL(PoolForward);

template <class T>
struct PoolBackward {
  Window window;
  FeatureMaps input, output;
  const int* winners;  // Null for an average.
  const T* dy;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const FeatureMaps::Place at = input.Locate(index);
    Real<T> sum = 0;
    window.ForEachReader(at.position, [&](int64_t position, int tap) {
      const int64_t reader = output.Offset(at.image, at.channel, position);
      if (!winners) {
        sum += Real<T>(dy[reader]) / AverageDivisor(window, position);
      } else if (winners[reader] == tap) {
        sum += dy[reader];
      }
    });
    dx.Put(index, sum);
  }
};
CREMA_KERNEL(PoolBackward);

}  // namespace crema
