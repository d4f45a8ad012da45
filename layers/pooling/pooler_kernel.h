// The rarer kinds of pooling. See pooler.h.
#pragma once

#include <cfloat>
#include <cmath>

#include "backend/kernel.h"
#include "core/math.h"
#include "core/window.h"
#include "graph/run_state.h"

namespace crema {

template <class T>
struct Windows {
  Window window;
  FeatureMaps input, output;
  const T* x;

  // Calls visit(position, value) for each tap inside the image, for one output.
  template <class Visit>
  CREMA_HOST_DEVICE void ForEachTap(int64_t index, Visit visit) const {
    const FeatureMaps::Place at = output.Locate(index);
    for (int tap = 0; tap < window.taps(); ++tap) {
      const int64_t source = window.Source(at.position, tap);
      if (source >= 0) visit(source, x[input.Offset(at.image, at.channel, source)]);
    }
  }

  // Returns Σ term(output), over the outputs whose windows contain input number `index`.
  template <class Term>
  CREMA_HOST_DEVICE T SumOverReaders(int64_t index, Term term) const {
    const FeatureMaps::Place at = input.Locate(index);
    T sum = 0;
    window.ForEachReader(at.position, [&](int64_t position, int /*tap*/) {
      sum += term(output.Offset(at.image, at.channel, position));
    });
    return sum;
  }
};

// Picks one value from each window, and records its position in the image. The pick is the first
// maximum or, if `at_random`, is drawn with a probability proportional to its value.
template <class T>
struct PickFromWindows {
  Windows<T> windows;
  bool at_random;
  RunHandle run;
  T *y, *positions;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    T threshold = 0, sum = 0, picked = -FLT_MAX;
    if (at_random) {
      windows.ForEachTap(index, [&](int64_t, T value) { threshold += value; });
      FeatureMaps planar = windows.output;  // So that the draw is the same in any layout.
      planar.layout = Layout::kNchw;
      threshold *= 1 - run.random().Uniform(planar.Offset(windows.output.Locate(index)));
    }
    int64_t where = -1;
    windows.ForEachTap(index, [&](int64_t position, T value) {
      if (at_random ? where >= 0 && sum >= threshold : !(value > picked)) return;
      sum += picked = value;
      where = position;
    });
    y[index] = picked;
    positions[index] = T(where);
  }
};
CREMA_REAL_KERNEL(PickFromWindows);

template <class T>
struct PickGradient {
  Windows<T> windows;
  const T *positions, *dy;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const T own = T(windows.input.Locate(index).position);
    dx.Put(index, windows.SumOverReaders(
                      index, [&](int64_t i) { return positions[i] == own ? dy[i] : 0; }));
  }
};
CREMA_REAL_KERNEL(PickGradient);

// y = Σ x² / Σ x, the mean of a random pick, or 0 where Σ x is 0.
template <class T>
struct ExpectedPick {
  Windows<T> windows;
  T *y, *sums;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    T sum = 0, squares = 0;
    windows.ForEachTap(index, [&](int64_t, T value) {
      sum += value;
      squares += value * value;
    });
    y[index] = sum == 0 ? 0 : squares / sum;
    sums[index] = sum;
  }
};
CREMA_REAL_KERNEL(ExpectedPick);

template <class T>
struct ExpectedPickGradient {
  Windows<T> windows;
  const T *y, *sums, *dy;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const T x = windows.x[index];
    dx.Put(index, windows.SumOverReaders(index, [&](int64_t i) {
      return sums[i] == 0 ? 0 : dy[i] * (2 * x - y[i]) / sums[i];
    }));
  }
};
CREMA_REAL_KERNEL(ExpectedPickGradient);

// y = (Σ |x|^p)^(1/p). Dividing by the largest first keeps a large p from overflowing.
template <class T>
struct WindowNorm {
  Windows<T> windows;
  T p;
  T* y;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    T largest = 0, sum = 0;
    windows.ForEachTap(index, [&](int64_t, T x) { largest = std::fmax(largest, std::abs(x)); });
    const T unit = largest > 0 ? largest : 1;
    windows.ForEachTap(index, [&](int64_t, T x) { sum += std::pow(std::abs(x) / unit, p); });
    y[index] = unit * std::pow(sum, 1 / p);
  }
};
CREMA_REAL_KERNEL(WindowNorm);

template <class T>
struct WindowNormGradient {
  Windows<T> windows;
  T p;
  const T *y, *dy;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const T x = windows.x[index];
    const auto term = [&](int64_t i) { return dy[i] * std::pow(std::abs(x) / y[i], p - 1); };
    dx.Put(index, x == 0 ? 0 : Sign(x) * windows.SumOverReaders(index, term));
  }
};
CREMA_REAL_KERNEL(WindowNormGradient);

}  // namespace crema
