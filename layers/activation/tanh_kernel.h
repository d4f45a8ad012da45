#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = tanh x
struct HyperbolicTangent {
  static constexpr bool slope_from_top = true;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return Tanh(x);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T y) const {
    return 1 - y * y;
  }
};
CREMA_ACTIVATION(HyperbolicTangent);

}  // namespace crema
