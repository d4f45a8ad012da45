#pragma once

#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

// What a reduction sums for each value.
enum class Summand { kValue, kMagnitude, kSquare };

template <class T>
struct Reduce {
  Summand summand;
  int64_t length;
  double factor;
  const T* x;
  T* y;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    double sum = 0;
    ForOwn(team, row * length, (row + 1) * length, [&](int64_t i) {
      sum += summand == Summand::kValue    ? x[i]
             : summand == Summand::kSquare ? x[i] * x[i]
                                           : std::abs(x[i]);
    });
    sum = team.Sum(sum);
    if (team.rank() == 0) y[row] = T(factor * sum);
  }
};
CREMA_REAL_KERNEL(Reduce);

template <class T>
struct ReduceGradient {
  Summand summand;
  int64_t length;
  double factor;
  const T *x, *dy;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t i) const {
    const T slope = summand == Summand::kValue    ? 1
                    : summand == Summand::kSquare ? 2 * x[i]
                                                  : Sign(x[i]);
    dx.Put(i, T(factor) * dy[i / length] * slope);
  }
};
CREMA_REAL_KERNEL(ReduceGradient);

}  // namespace crema
