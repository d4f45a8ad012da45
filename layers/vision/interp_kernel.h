#pragma once

#include "backend/kernel.h"

namespace crema {

// Linear interpolation along one axis, with the corners aligned. Output `at` reads the source
// first + at·(size - 1)/(output - 1). Integers keep that exact.
struct InterpAxis {
  int64_t input, output;
  int64_t first, size;  // The part of the input that is used.

  CREMA_HOST_DEVICE int64_t gaps() const { return output > 1 ? output - 1 : 1; }

  template <class T>
  CREMA_HOST_DEVICE T Weight(int64_t at, int64_t source) const {
    const int64_t distance = at * (size - 1) - (source - first) * gaps();
    return T(gaps() - (distance < 0 ? -distance : distance)) / T(gaps());
  }

  // These call visit(coordinate, weight): for an output's sources, and for a source's outputs.
  template <class T, class Visit>
  CREMA_HOST_DEVICE void ForEachSource(int64_t at, Visit visit) const {
    const int64_t low = first + at * (size - 1) / gaps();
    visit(low, Weight<T>(at, low));
    if (at * (size - 1) % gaps() != 0) visit(low + 1, Weight<T>(at, low + 1));
  }

  template <class T, class Visit>
  CREMA_HOST_DEVICE void ForEachReader(int64_t source, Visit visit) const {
    const int64_t own = source - first;
    if (own < 0 || own >= size) return;
    for (int64_t at = own > 0 ? (own - 1) * gaps() / (size - 1) + 1 : 0;
         at < output && at * (size - 1) < (own + 1) * gaps(); ++at) {
      visit(at, Weight<T>(at, source));
    }
  }
};

// Each value of `to` is a weighted sum of some of `from`. Backward also gathers rather than
// scatters, so it is deterministic.
template <class T>
struct Interpolate {
  InterpAxis height, width;
  bool backward;
  FeatureMaps from_maps, to_maps;
  const T* from;
  Sink<T> to;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const FeatureMaps::Place at = to_maps.Locate(index);
    const int64_t from_width = backward ? width.output : width.input;
    const int64_t to_width = backward ? width.input : width.output;
    const auto along = [&](const InterpAxis& axis, int64_t coordinate, auto visit) {
      backward ? axis.ForEachReader<T>(coordinate, visit)
               : axis.ForEachSource<T>(coordinate, visit);
    };
    T sum = 0;
    along(height, at.position / to_width, [&](int64_t y, T down) {
      along(width, at.position % to_width, [&](int64_t x, T across) {
        sum += down * across * from[from_maps.Offset(at.image, at.channel, y * from_width + x)];
      });
    });
    to.Put(index, sum);
  }
};
CREMA_REAL_KERNEL(Interpolate);

}  // namespace crema
