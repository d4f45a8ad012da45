#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = log(1 + e^x)
struct Bnll {
  static constexpr bool slope_from_top = false;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return Softplus(x);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T x) const {
    return Logistic(x);
  }
};
CREMA_ACTIVATION(Bnll);

}  // namespace crema
