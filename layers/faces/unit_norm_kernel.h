#pragma once

#include "backend/kernel.h"
#include "core/math.h"
#include "ops/axis_rows.h"

namespace crema {

// y = x / n for each row, with n = sqrt(Σ x² + eps), or Σ |x| + eps. y may be x.
template <class T>
struct DivideByNorm {
  AxisRows rows;
  bool is_l1;
  float eps;
  const T* x;
  T *y, *norms;  // The norms may be null.

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    double sum = 0;
    rows.ForOwnOffsets(row, team, [&](int64_t i) { sum += is_l1 ? std::abs(x[i]) : x[i] * x[i]; });
    sum = team.Sum(sum) + eps;
    const T norm = T(is_l1 ? sum : std::sqrt(sum));
    rows.ForOwnOffsets(row, team, [&](int64_t i) { y[i] = x[i] / norm; });
    if (norms && team.rank() == 0) norms[row] = norm;
  }
};
CREMA_REAL_KERNEL(DivideByNorm);

// dx = (dy - s·Σ dy·y) / n + s·dn, where s = ∂n/∂x is y for L2, and sign(y) for L1.
template <class T>
struct DivideByNormBackward {
  AxisRows rows;
  bool is_l1, divides;
  const T *y, *norms, *dy, *dnorms;  // `dnorms` may be null.
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    double sum = 0;
    rows.ForOwnOffsets(row, team, [&](int64_t i) { sum += dy[i] * y[i]; });
    const T along = T(team.Sum(sum)), gain = divides ? 1 / norms[row] : 1;
    const T dnorm = dnorms ? dnorms[row] : 0;
    rows.ForOwnOffsets(row, team, [&](int64_t i) {
      const T slope = is_l1 ? Sign(y[i]) : y[i];
      dx.Put(i, gain * (dy[i] - along * slope) + dnorm * slope);
    });
  }
};
CREMA_REAL_KERNEL(DivideByNormBackward);

}  // namespace crema
