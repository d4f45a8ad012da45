#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = a ReLU of x, but at most 6
struct Relu6 {
  float slope;
  bool slope_from_top = slope >= 0;  // y then has the sign of x.

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    const T y = Rectify(x, slope);
    return y > 6 ? 6 : y;
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T x) const {
    return Rectify(x, slope) >= 6 ? 0 : RectifyGradient(T(1), x, slope);
  }
  Rectifier rectifier() const { return {.slope = slope, .ceiling = 6}; }
};
CREMA_ACTIVATION(Relu6);

}  // namespace crema
