#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = 1 / (1 + e^-x)
struct Sigmoid {
  static constexpr bool slope_from_top = true;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return Logistic(x);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T y) const {
    return y * (1 - y);
  }
};
CREMA_ACTIVATION(Sigmoid);

}  // namespace crema
