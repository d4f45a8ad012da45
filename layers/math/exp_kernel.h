#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = e^(shift + scale·x)
struct Exponential {
  static constexpr bool slope_from_top = true;
  double scale, shift;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return Exp(T(shift) + T(scale) * x);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T y) const {
    return T(scale) * y;
  }
};
CREMA_ACTIVATION(Exponential);

}  // namespace crema
