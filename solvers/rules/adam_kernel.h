#pragma once

#include "solvers/rules/update_kernel.h"

namespace crema {

// m and v are moving averages of g and g². With t counted from 1, the step is
//   rate · sqrt(1 - β₂ᵗ) / (1 - β₁ᵗ) · m / (sqrt(v) + delta).
// AdamW adds delta after v's bias correction, which amounts to scaling delta by sqrt(1 - β₂ᵗ).
struct Adam {
  static constexpr int kHistory = 2;
  float beta1, beta2;
  double delta;
  bool corrects_delta;
  double correction = 1;

  CREMA_HOST_DEVICE Adam At(int iteration) const {
    const double t = iteration + 1.0, root = std::sqrt(1 - std::pow(double{beta2}, t));
    return {beta1, beta2, corrects_delta ? delta * root : delta, corrects_delta,
            root / (1 - std::pow(double{beta1}, t))};
  }

  template <class T>
  CREMA_HOST_DEVICE T operator()(T gradient, T rate, T& mean, T& squares) const {
    mean = T(beta1) * mean + (1 - T(beta1)) * gradient;
    squares = T(beta2) * squares + (1 - T(beta2)) * gradient * gradient;
    return rate * T(correction) * mean / (std::sqrt(squares) + T(delta));
  }
};
CREMA_RULE(Adam);

}  // namespace crema
