#pragma once

#include "solvers/rules/update_kernel.h"

namespace crema {

// v = kept·v + added·g², and the step is rate·g / (sqrt(v + inner) + outer). RMSProp keeps
// rms_decay and adds the rest; AdaGrad keeps all and adds all.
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
