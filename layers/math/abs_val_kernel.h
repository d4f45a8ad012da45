#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = |x|
struct AbsVal {
  static constexpr bool slope_from_top = false;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return std::abs(x);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T x) const {
    return Sign(x);
  }
};
CREMA_ACTIVATION(AbsVal);

}  // namespace crema
