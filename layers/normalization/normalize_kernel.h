#pragma once

#include <cmath>

#include "backend/kernel.h"
#include "ops/axis_rows.h"

namespace crema {

// u = x·gain, with gain = 1 / sqrt(Σ x² + eps) for each row.
template <class T>
struct ToUnitLength {
  AxisRows rows;
  float eps;
  const T* x;
  T *unit, *gains;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    double squares = 0;
    rows.ForOwnOffsets(row, team, [&](int64_t i) { squares += x[i] * x[i]; });
    const T gain = T(1 / std::sqrt(team.Sum(squares) + eps));
    rows.ForOwnOffsets(row, team, [&](int64_t i) { unit[i] = gain * x[i]; });
    if (team.rank() == 0) gains[row] = gain;
  }
};
CREMA_REAL_KERNEL(ToUnitLength);

// dx = gain·(du - u·Σ du·u)
template <class T>
struct UnitLengthGradient {
  AxisRows rows;
  const T *unit, *dunit, *gains;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    double sum = 0;
    rows.ForOwnOffsets(row, team, [&](int64_t i) { sum += dunit[i] * unit[i]; });
    const T along = T(team.Sum(sum)), gain = gains[row];
    rows.ForOwnOffsets(row, team,
                       [&](int64_t i) { dx.Put(i, gain * (dunit[i] - along * unit[i])); });
  }
};
CREMA_REAL_KERNEL(UnitLengthGradient);

}  // namespace crema
