#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = x, clamped to [low, high]
struct Clip {
  static constexpr bool slope_from_top = false;
  float low, high;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return x < low ? T(low) : x > high ? T(high) : x;
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T x) const {
    return x >= low && x <= high ? 1 : 0;
  }
  Rectifier rectifier() const { return {.floor = low, .ceiling = high}; }
};
CREMA_ACTIVATION(Clip);

}  // namespace crema
