#pragma once

#include <algorithm>
#include <cmath>

#include "backend/kernel.h"
#include "layers/axis_rows.h"

namespace crema {

// out = the sum of `in` over the `reach` neighbours to either side along an axis, and itself.
// Neighbours are a fixed distance apart in memory, so a slab of rows is summed as one run.
template <class T>
struct SumNeighbours {
  int64_t reach, distance;
  Runs slabs;
  const T* in;
  T* out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    const int64_t size = slabs.row_length, begin = slabs.Begin(run), end = slabs.End(run);
    const T* from = in + slabs.Row(run) * size;
    T* to = out + slabs.Row(run) * size;
    ForOwn(team, begin, end, [&](int64_t i) { to[i] = from[i]; });
    for (int64_t gap = distance; gap <= reach * distance && gap < size; gap += distance) {
      ForOwn(team, std::max(begin, gap), end, [&](int64_t i) { to[i] += from[i - gap]; });
      ForOwn(team, begin, std::min(end, size - gap), [&](int64_t i) { to[i] += from[i + gap]; });
    }
  }
};
CREMA_REAL_KERNEL(SumNeighbours);

// With s the sum of the neighbours' squares, y = x·(k + gain·s)^-beta.
struct LrnDivisor {
  float k, gain, beta;
  template <class T>
  CREMA_HOST_DEVICE T Base(T sum) const {
    return k + gain * sum;
  }
};

// Nearly every net has a beta of 3/4, which two square roots give far faster than a power does.
template <bool kThreeQuarters>
struct LrnDivide {
  LrnDivisor divisor;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T x, T sum) const {
    const T base = divisor.Base(sum);
    if constexpr (kThreeQuarters) return x / std::sqrt(base * std::sqrt(base));
    return x * std::pow(base, T(-divisor.beta));
  }
};
CREMA_MAP(LrnDivide<true>);
CREMA_MAP(LrnDivide<false>);

// Twice the gradient of s.
struct LrnSumGradient {
  LrnDivisor divisor;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T dy, T y, T sum) const {
    return -2 * T(divisor.beta) * divisor.gain * dy * y / divisor.Base(sum);
  }
};
CREMA_MAP(LrnSumGradient);

}  // namespace crema
