#pragma once

#include <algorithm>
#include <cmath>

#include "backend/kernel.h"

namespace crema {

// Sums a value and its `reach` neighbours on either side along one axis. Neighbours are `distance`
// apart in memory. A slab is the contiguous block that spans that axis, and is cut into runs. A
// window over two axes takes two launches: the first leaves its sums in `to`, and the second finds
// them in `from`.
template <class R>
struct LrnWindow {
  int64_t reach, distance;
  Runs slabs;
  const R* from = nullptr;
  R* to = nullptr;

  // Calls use(i, Σ term(j)) for this thread's values i of the run, with j over the window of i.
  template <class Team, class Term, class Use>
  CREMA_HOST_DEVICE void Sum(int64_t run, const Team& team, Term term, Use use) const {
    if (to) return SumAlongAxis(run, team, term, [&](int64_t i, R sum) { to[i] = sum; });
    if (from)
      return SumAlongAxis(
          run, team, [&](int64_t i) { return from[i]; }, use);
    SumAlongAxis(run, team, term, use);
  }

  // A GPU's thread keeps one sum in a register. The CPU keeps all of the run's sums in its cache,
  // and adds one neighbour at a time to all of them, which vectorises.
  template <class Team, class Term, class Use>
  CREMA_HOST_DEVICE void SumAlongAxis(int64_t run, const Team& team, Term term, Use use) const {
    const int64_t size = slabs.row_length, slab = slabs.Row(run) * size;
    const int64_t begin = slabs.Begin(run), end = slabs.End(run);
    const int64_t farthest = std::min(reach * distance, size - 1);
    if constexpr (std::is_same_v<Team, SoloTeam>) {
      R sums[Runs::kLength];
      for (int64_t i = begin; i < end; ++i) sums[i - begin] = term(slab + i);
      for (int64_t gap = distance; gap <= farthest; gap += distance) {
        for (int64_t i = std::max(begin, gap); i < end; ++i)
          sums[i - begin] += term(slab + i - gap);
        for (int64_t i = begin, stop = std::min(end, size - gap); i < stop; ++i)
          sums[i - begin] += term(slab + i + gap);
      }
      for (int64_t i = begin; i < end; ++i) use(slab + i, sums[i - begin]);
    } else {
      ForOwn(team, begin, end, [&](int64_t i) {
        R sum = term(slab + i);
        for (int64_t gap = distance; gap <= farthest; gap += distance) {
          if (i >= gap) sum += term(slab + i - gap);
          if (i + gap < size) sum += term(slab + i + gap);
        }
        use(slab + i, sum);
      });
    }
  }
};

// With s the window's sum of x², r = 1/(k + gain·s) and y = x·r^beta.
struct LrnConstants {
  float k, gain, beta;

  // Calls body(power), where power(r) = r^beta. Nearly every net has a beta of 3/4, which two
  // square roots give far faster than std::pow does.
  template <class Body>
  CREMA_HOST_DEVICE void WithPower(Body body) const {
    if (beta == 0.75f) return body([](auto r) { return std::sqrt(r * std::sqrt(r)); });
    body([&](auto r) { return std::pow(r, decltype(r)(beta)); });
  }
};

template <class T>
struct LrnForward {
  using R = Real<T>;
  LrnWindow<R> window;
  LrnConstants constants;
  const T* x;
  R* r;
  T* y;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    const auto square = [&](int64_t i) { return R(x[i]) * R(x[i]); };
    constants.WithPower([&](auto power) {
      window.Sum(run, team, square, [&](int64_t i, R sum) {
        const R inverse = 1 / (constants.k + constants.gain * sum);
        r[i] = inverse;
        y[i] = T(R(x[i]) * power(inverse));
      });
    });
  }
};
CREMA_KERNEL(LrnForward);

// dx = dy·r^beta - 2·beta·gain·x·(the window's sum of dy·y·r)
template <class T>
struct LrnBackward {
  using R = Real<T>;
  LrnWindow<R> window;
  LrnConstants constants;
  const T *x, *y, *dy;
  const R* r;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    const auto term = [&](int64_t i) { return R(dy[i]) * R(y[i]) * r[i]; };
    const R factor = 2 * R(constants.beta) * constants.gain;
    constants.WithPower([&](auto power) {
      window.Sum(run, team, term, [&](int64_t i, R sum) {
        dx.Put(i, R(dy[i]) * power(r[i]) - factor * R(x[i]) * sum);
      });
    });
  }
};
CREMA_KERNEL(LrnBackward);

}  // namespace crema
