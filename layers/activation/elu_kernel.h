#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = x above zero, and alpha·(e^x - 1) below
struct Elu {
  static constexpr bool slope_from_top = false;
  float alpha;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return x > 0 ? x : T(alpha) * (Exp(x) - 1);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T x) const {
    return x > 0 ? 1 : T(alpha) * Exp(x);
  }
};
CREMA_ACTIVATION(Elu);

}  // namespace crema
