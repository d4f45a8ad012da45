#pragma once

#include "graph/activation_kernel.h"

namespace crema {

// y = x above zero, and slope·x below.
struct Relu {
  float slope;
  bool slope_from_top = slope >= 0;  // y then has the sign of x.

  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return Rectify(x, slope);
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T sign) const {
    return sign > 0 ? 1 : slope;
  }
  Rectifier rectifier() const { return {slope}; }
};
CREMA_ACTIVATION(Relu);

}  // namespace crema
