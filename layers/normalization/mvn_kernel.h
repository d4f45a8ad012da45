#pragma once

#include <cmath>

#include "backend/kernel.h"

namespace crema {

template <class T>
struct MvnForward {
  int64_t length;
  bool divides;
  float eps;
  const T* x;
  T *y, *gains;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t begin = row * length, end = begin + length;
    double sum = 0, squares = 0;
    ForOwn(team, begin, end, [&](int64_t i) { sum += x[i]; });
    const T mean = T(team.Sum(sum) / length);
    if (divides)
      ForOwn(team, begin, end, [&](int64_t i) { squares += (x[i] - mean) * (x[i] - mean); });
    const T gain = divides ? T(1 / (std::sqrt(team.Sum(squares) / length) + eps)) : 1;
    ForOwn(team, begin, end, [&](int64_t i) { y[i] = (x[i] - mean) * gain; });
    if (team.rank() == 0) gains[row] = gain;
  }
};
CREMA_REAL_KERNEL(MvnForward);

// dx = gain·(dy - mean(dy) - y·mean(dy·y)). Caffe uses this formula, which is exact only for an eps
// of 0.
template <class T>
struct MvnBackward {
  int64_t length;
  bool divides;
  const T *y, *dy, *gains;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t begin = row * length, end = begin + length;
    double sum = 0, weighted = 0;
    ForOwn(team, begin, end, [&](int64_t i) {
      sum += dy[i];
      weighted += dy[i] * y[i];
    });
    const T mean = T(team.Sum(sum) / length), tilt = divides ? T(team.Sum(weighted) / length) : 0;
    const T gain = gains[row];
    ForOwn(team, begin, end, [&](int64_t i) { dx.Put(i, gain * (dy[i] - mean - tilt * y[i])); });
  }
};
CREMA_REAL_KERNEL(MvnBackward);

}  // namespace crema
