#pragma once

#include "solvers/rules/update_kernel.h"

namespace crema {

// v = momentum·v + rate·g, and the step is v. The rate is inside v, as in Caffe and unlike PyTorch.
struct Sgd {
  static constexpr int kHistory = 1;
  float momentum;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T gradient, T rate, T& velocity) const {
    return velocity = T(momentum) * velocity + rate * gradient;
  }
};
CREMA_RULE(Sgd);

}  // namespace crema
