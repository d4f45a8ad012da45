#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = 1 above the threshold, and else 0
struct Threshold {
  static constexpr bool slope_from_top = true;
  float threshold;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return x > threshold ? 1 : 0;
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T /*y*/) const {
    return 0;
  }
};
CREMA_ACTIVATION(Threshold);

}  // namespace crema
