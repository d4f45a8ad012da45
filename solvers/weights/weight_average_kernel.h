#pragma once

#include "backend/kernel.h"

namespace crema {

// Moves each value of the average by `share` of the way to its weight. In this form, the average
// of a weight that never changes stays exactly that weight.
template <class T>
struct FollowWeights {
  const T* weights;
  T* average;
  T share;

  CREMA_HOST_DEVICE void operator()(int64_t i) const {
    average[i] += share * (weights[i] - average[i]);
  }
};
CREMA_REAL_KERNEL(FollowWeights);

}  // namespace crema
