#pragma once

#include "backend/kernel.h"
#include "core/math.h"
#include "ops/axis_rows.h"

namespace crema {

// Subtracting the row's maximum changes nothing, and keeps the exponentials in range.
template <class T>
struct SoftmaxForward {
  AxisRows rows;
  const T* x;
  T* y;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const T* in = x + rows.Start(row);
    T* out = y + rows.Start(row);
    const int64_t first = team.rank() * rows.inner, step = team.size() * rows.inner;
    const int64_t end = rows.length * rows.inner;
    T largest = in[0];
    for (int64_t i = first; i < end; i += step) largest = in[i] > largest ? in[i] : largest;
    largest = team.Max(largest);
    for (int64_t i = first; i < end; i += step) out[i] = Exp(in[i] - largest);
    double sum = 0;
    for (int64_t i = first; i < end; i += step) sum += out[i];
    const T factor = T(1 / team.Sum(sum));
    for (int64_t i = first; i < end; i += step) out[i] *= factor;
  }
};
CREMA_REAL_KERNEL(SoftmaxForward);

// dx = y·(dy - Σ dy·y)
template <class T>
struct SoftmaxBackward {
  AxisRows rows;
  const T *y, *dy;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t first = rows.Start(row) + team.rank() * rows.inner;
    const int64_t step = team.size() * rows.inner, end = rows.Start(row) + rows.length * rows.inner;
    double sum = 0;
    for (int64_t i = first; i < end; i += step) sum += dy[i] * y[i];
    const T dot = T(team.Sum(sum));
    for (int64_t i = first; i < end; i += step) dx.Put(i, y[i] * (dy[i] - dot));
  }
};
CREMA_REAL_KERNEL(SoftmaxBackward);

}  // namespace crema
