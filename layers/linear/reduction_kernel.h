#pragma once

#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

// What a reduction sums for each value.
enum class Summand { kValue, kMagnitude, kSquare };

// The sum over each run of each row. With one run to a row, that is the result.
template <class T, class Sum>
struct Reduce {
  Summand summand;
  Runs runs;
  double factor;
  const T* x;
  Sum* sums;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    const T* row = x + runs.Row(run) * runs.row_length;
    double sum = 0;
    ForOwn(team, runs.Begin(run), runs.End(run), [&](int64_t i) {
      sum += summand == Summand::kValue    ? row[i]
             : summand == Summand::kSquare ? row[i] * row[i]
                                           : std::abs(row[i]);
    });
    sum = team.Sum(sum);
    if (team.rank() == 0) sums[run] = Sum(factor * sum);
  }
};
CREMA_KERNEL_INSTANCE(Reduce<float, float>);
CREMA_KERNEL_INSTANCE(Reduce<float, double>);
CREMA_KERNEL_INSTANCE(Reduce<double, double>);

template <class T>
struct TotalRuns {
  int64_t runs;
  const double* sums;
  T* y;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    double sum = 0;
    ForOwn(team, row * runs, (row + 1) * runs, [&](int64_t i) { sum += sums[i]; });
    sum = team.Sum(sum);
    if (team.rank() == 0) y[row] = T(sum);
  }
};
CREMA_REAL_KERNEL(TotalRuns);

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
