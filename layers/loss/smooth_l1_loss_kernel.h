#pragma once

#include "core/math.h"
#include "layers/loss/loss_kernel.h"
#include "ops/axis_rows.h"

namespace crema {

template <class T>
struct SmoothL1Loss {
  const T *a, *b;
  const T *inside, *outside;  // Null acts as 1.
  T sharpness;                // σ²

  CREMA_HOST_DEVICE T Distance(int64_t i) const { return (inside ? inside[i] : 1) * (a[i] - b[i]); }

  CREMA_HOST_DEVICE LossSum operator()(int64_t i) const {
    const T d = std::abs(Distance(i));
    return {(outside ? outside[i] : 1) *
            (d * sharpness < 1 ? sharpness * d * d / 2 : d - 1 / (2 * sharpness))};
  }
  CREMA_HOST_DEVICE T Slope(int64_t i) const {
    const T d = Distance(i), slope = std::abs(d) * sharpness < 1 ? sharpness * d : Sign(d);
    return (outside ? outside[i] : 1) * (inside ? inside[i] : 1) * slope;
  }
};
CREMA_LOSS_TERM(SmoothL1Loss);
CREMA_TERM_GRADIENT(SmoothL1Loss);

template <class T>
struct SumSmoothL1Rows {
  SmoothL1Loss<T> term;
  AxisRows rows;
  T* sums;

  CREMA_HOST_DEVICE void operator()(int64_t row) const {
    double sum = 0;
    for (int64_t c = 0; c < rows.length; ++c) sum += term(rows.Start(row) + c * rows.inner).loss;
    sums[row] = T(sum);
  }
};
CREMA_REAL_KERNEL(SumSmoothL1Rows);

}  // namespace crema
