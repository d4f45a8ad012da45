// The label's score w·x becomes (λ·w·x + ‖w‖‖x‖ψ) / (1 + λ), where ψ = (-1)^k·cos mθ - 2k, and
// k = floor(mθ / π).
#pragma once

#include "backend/kernel.h"
#include "layers/classification/labels.h"

namespace crema {

// λ = max(least, base·(1 + gamma·t)^-power), where t counts the forward runs from first_run.
struct LambdaSchedule {
  double base, gamma, power, least, first_run;

  CREMA_HOST_DEVICE double At(uint64_t run) const {
    return std::fmax(least, base * std::pow(1 + gamma * (first_run + double(run)), -power));
  }
};

// The coefficients of what the margin adds to the gradient of the label's score. It adds both·w +
// of_x·x to the gradient for x, and both·x + of_w·w to the gradient for w.
template <class T>
struct MarginSlopes {
  T both, of_x, of_w;
};

template <class T>
struct MarginOperands {
  int64_t inputs;
  Labelled<T> y;  // Its scores are not read.
  const T *x, *w;
  MarginSlopes<T>* slopes;  // One for each sample.
};

template <class T>
struct AddProductMargin {
  MarginOperands<T> of;
  int m;
  LambdaSchedule schedule;
  bool has_unit_slopes;  // SphereFace normalizes ψ's two gradient coefficients, for stability.
  T *y, *shown_lambda;   // `shown_lambda` may be null.

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const double lambda = schedule.At(of.y.run.state->run);
    if (shown_lambda && row == 0 && team.rank() == 0) *shown_lambda = T(lambda);
    const int64_t label = of.y.Label(row);
    if (label == LabelRule::kSkipped) return;
    const T *x = of.x + row * of.inputs, *w = of.w + label * of.inputs;
    const double dot = SumOver(team, 0, of.inputs, [&](int64_t i) { return x[i] * w[i]; });
    const double x_norm =
        std::sqrt(SumOver(team, 0, of.inputs, [&](int64_t i) { return x[i] * x[i]; }));
    const double w_norm =
        std::sqrt(SumOver(team, 0, of.inputs, [&](int64_t i) { return w[i] * w[i]; }));
    if (team.rank() != 0) return;
    of.slopes[row] = {};
    if (!(x_norm * w_norm > 0)) return;  // There is no angle, and the score is 0 anyway.

    // Chebyshev's recurrences give cos mθ, and sin mθ / sin θ, from c = cos θ.
    const double c = std::fmin(std::fmax(dot / (x_norm * w_norm), -1.0), 1.0);
    double cosine = c, ratio = 1;
    for (int i = 1; i < m; ++i) {
      const double next = c * cosine - (1 - c * c) * ratio;
      ratio = c * ratio + cosine;
      cosine = next;
    }
    constexpr double kPi = 3.14159265358979323846;
    const int k = static_cast<int>(std::fmin(m * std::acos(c) / kPi, m - 1.0)),
              sign = k % 2 ? -1 : 1;
    const double psi = sign * cosine - 2 * k, slope = sign * m * ratio, rest = psi - c * slope;
    y[of.y.rows.Start(row) + label] = T((lambda * dot + x_norm * w_norm * psi) / (1 + lambda));

    const double of_x = rest * w_norm / x_norm, share = 1 / (1 + lambda);
    const double length = has_unit_slopes ? std::sqrt(slope * slope + of_x * of_x) : 1;
    of.slopes[row] = {T(share * (slope / length - 1)), T(share * of_x / length),
                      T(share * rest * x_norm / w_norm)};
  }
};
CREMA_REAL_KERNEL(AddProductMargin);

// Adds the margins' part to the inner product's gradients. `dx` or `dw` may be null. One thread
// handles each column, so samples that share a label accumulate in order.
template <class T>
struct AddMarginGradients {
  MarginOperands<T> of;
  const T* dy;
  T *dx, *dw;

  CREMA_HOST_DEVICE void operator()(int64_t column) const {
    for (int64_t row = 0; row < of.y.rows.outer; ++row) {
      const int64_t label = of.y.Label(row);
      if (label == LabelRule::kSkipped) continue;
      const int64_t in_x = row * of.inputs + column, in_w = label * of.inputs + column;
      const MarginSlopes<T> s = of.slopes[row];
      const T gain = dy[of.y.rows.Start(row) + label];
      if (dx) dx[in_x] += gain * (s.both * of.w[in_w] + s.of_x * of.x[in_x]);
      if (dw) dw[in_w] += gain * (s.both * of.x[in_x] + s.of_w * of.w[in_w]);
    }
  }
};
CREMA_REAL_KERNEL(AddMarginGradients);

}  // namespace crema
