#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = (shift + scale·x)^power
struct Power {
  static constexpr bool slope_from_top = false;
  float power, scale, shift;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    // A scale of 0 gives a constant, as in Caffe, even where x is infinite.
    return Raise(scale == 0 ? T(shift) : shift + scale * x, T(power));
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T x) const {
    const T factor = T(power) * scale;
    return factor == 0 ? 0 : factor * Raise(shift + scale * x, T(power) - 1);
  }

  // Most uses of this layer only scale and shift, or square.
  template <class T>
  CREMA_HOST_DEVICE static T Raise(T base, T exponent) {
    return exponent == 1 ? base : exponent == 2 ? base * base : std::pow(base, exponent);
  }
};
CREMA_ACTIVATION(Power);

}  // namespace crema
