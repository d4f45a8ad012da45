#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = x·sigmoid(beta·x)
struct Swish {
  static constexpr bool slope_from_top = false;
  float beta;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return x * Logistic(beta * x);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T x) const {
    const T gate = Logistic(beta * x);
    return gate * (1 + beta * x * (1 - gate));
  }
};
CREMA_ACTIVATION(Swish);

}  // namespace crema
