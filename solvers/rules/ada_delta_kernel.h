#pragma once

#include "solvers/rules/update_kernel.h"

namespace crema {

// u = g·sqrt((E[u²] + delta) / (E[g²] + delta)), and the step is rate·u. Both means decay by
// momentum, and E[u²] is that of the earlier steps.
struct AdaDelta {
  static constexpr int kHistory = 2;
  float momentum, delta;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T gradient, T rate, T& gradient_squares, T& update_squares) const {
    const T kept = momentum;
    gradient_squares = kept * gradient_squares + (1 - kept) * gradient * gradient;
    const T update = gradient * std::sqrt((update_squares + delta) / (gradient_squares + delta));
    update_squares = kept * update_squares + (1 - kept) * update * update;
    return rate * update;
  }
};
CREMA_RULE(AdaDelta);

}  // namespace crema
