#pragma once

#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

// What a reduction sums for each value.
enum class Summand { kValue, kMagnitude, kSquare };

// Sums each run (see Runs) of each row. If a row is a single run, that sum is the result.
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
    const auto sum_of = [&](auto term) {
      return SumOver(team, runs.Begin(run), runs.End(run), [&](int64_t i) { return term(row[i]); });
    };
    const double sum = summand == Summand::kValue    ? sum_of([](T v) { return v; })
                       : summand == Summand::kSquare ? sum_of([](T v) { return v * v; })
                                                     : sum_of([](T v) { return std::abs(v); });
    if (team.rank() == 0) sums[run] = Sum(factor * sum);
  }
};
CREMA_KERNEL_INSTANCE(Reduce<float, float>);
CREMA_KERNEL_INSTANCE(Reduce<float, double>);
CREMA_KERNEL_INSTANCE(Reduce<double, double>);

// Adds up the sums of each row's runs.
template <class T>
struct TotalRuns {
  int64_t runs;
  const double* sums;
  T* y;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const double sum =
        SumOver(team, row * runs, (row + 1) * runs, [&](int64_t i) { return sums[i]; });
    if (team.rank() == 0) y[row] = T(sum);
  }
};
CREMA_REAL_KERNEL(TotalRuns);

template <class T>
struct ReduceGradient {
  Summand summand;
  Runs runs;
  double factor;
  const T *x, *dy;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    const int64_t first = runs.Row(run) * runs.row_length;
    const T gradient = T(factor) * dy[runs.Row(run)];
    ForOwn(team, first + runs.Begin(run), first + runs.End(run), [&](int64_t i) {
      const T slope = summand == Summand::kValue    ? 1
                      : summand == Summand::kSquare ? 2 * x[i]
                                                    : Sign(x[i]);
      dx.Put(i, gradient * slope);
    });
  }
};
CREMA_REAL_KERNEL(ReduceGradient);

}  // namespace crema
