#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = x / (1 + |x|)
struct Softsign {
  static constexpr bool slope_from_top = true;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return x / (1 + std::abs(x));
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T y) const {
    return (1 - std::abs(y)) * (1 - std::abs(y));
  }
};
CREMA_ACTIVATION(Softsign);

}  // namespace crema
