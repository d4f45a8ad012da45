#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = gain·ln(shift + scale·x)
struct Logarithm {
  static constexpr bool slope_from_top = false;
  double gain;
  float scale, shift;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return T(gain) * std::log(shift + scale * x);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T x) const {
    return T(gain) * scale / (shift + scale * x);
  }
};
CREMA_ACTIVATION(Logarithm);

}  // namespace crema
