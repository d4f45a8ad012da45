#pragma once

#include "solvers/rules/update_kernel.h"

namespace crema {

// Updates the velocity v as SGD does, and then looks ahead: the step is momentum·v + rate·g.
struct Nesterov {
  static constexpr int kHistory = 1;
  float momentum;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T gradient, T rate, T& velocity) const {
    velocity = T(momentum) * velocity + rate * gradient;
    return T(momentum) * velocity + rate * gradient;
  }
};
CREMA_RULE(Nesterov);

}  // namespace crema
