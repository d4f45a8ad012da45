// The Barzilai-Borwein method: gradient descent at the rate |Δw·Δg| / ‖Δg‖², where Δw and Δg are
// the changes in the weights and the gradient since the previous step.
#pragma once

#include "solvers/rules/update_kernel.h"

namespace crema {

// Writes Δw·Δg and then Δg·Δg to `sums` for each segment. The history holds the previous step's
// weights and gradient, and this kernel replaces them with the current ones.
template <class T>
struct MeasureSecants {
  const Segment<T>* segments;
  const StepState* state;
  Regularizer regularizer;
  double* sums;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    if (state->skips_update) return;
    const Segment<T> s = segments[row];
    const T factor = T(state->gradient_factor);
    double products = 0, squares = 0;
    for (int i = team.rank(); s.lr_mult != 0 && i < s.size; i += team.size()) {
      const T weight = s.weights[i],
              gradient = regularizer(factor * s.diff[i], weight, T(s.decay_mult));
      const double change = gradient - s.history[1][i];
      products += change * (weight - s.history[0][i]);
      squares += change * change;
      s.history[0][i] = weight;
      s.history[1][i] = gradient;
    }
    products = team.Sum(products);
    squares = team.Sum(squares);
    if (team.rank() != 0) return;
    sums[2 * row] = products;
    sums[2 * row + 1] = squares;
  }
};
CREMA_REAL_KERNEL(MeasureSecants);

// Replaces the scheduled rate with the Barzilai-Borwein rate, and is launched as a single row. The
// scheduled rate stays until a step has moved the weights, which a step at rate 0 (the first of a
// warm-up) does not.
struct ChooseSecantRate {
  StepState* state;
  const double* sums;
  int64_t segments;
  double max_step;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t, const Team& team) const {
    if (state->skips_update) return;
    double products = 0, squares = 0;
    for (int64_t i = team.rank(); i < segments; i += team.size()) {
      products += sums[2 * i];
      squares += sums[2 * i + 1];
    }
    products = team.Sum(products);
    squares = team.Sum(squares);
    if (team.rank() != 0) return;
    if (state->chosen_rate > 0) {
      state->rate =
          squares > 0 ? std::fmin(std::abs(products) / squares, max_step) : state->chosen_rate;
    }
    state->chosen_rate = state->rate;
  }
};
CREMA_KERNEL_INSTANCE(ChooseSecantRate);

struct Descent {
  static constexpr int kHistory = 0;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T gradient, T rate) const {
    return rate * gradient;
  }
};
CREMA_RULE(Descent);

}  // namespace crema
