#pragma once

#include "solvers/rules/update_kernel.h"

namespace crema {

// v = kept·v + added·g², and the step is rate·g / (sqrt(v + inner_delta) + outer_delta). For
// RMSProp, kept = rms_decay and added = 1 - rms_decay. For AdaGrad, both are 1.
struct RmsProp {
  static constexpr int kHistory = 1;
  double kept, added;
  float inner_delta, outer_delta;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T gradient, T rate, T& squares) const {
    squares = T(kept) * squares + T(added) * gradient * gradient;
    return rate * gradient / (std::sqrt(squares + inner_delta) + outer_delta);
  }
};
CREMA_RULE(RmsProp);

}  // namespace crema
