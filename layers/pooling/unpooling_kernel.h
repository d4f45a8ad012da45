#pragma once

#include "backend/kernel.h"
#include "layers/classification/labels.h"

namespace crema {

// The mask has, for each value of a plane of x, its place in that plane of y.
template <class T>
struct Unpooling {
  int64_t inputs, outputs;  // The number of values in one plane of x, and of y.
  RunHandle run;
  const T* mask;

  CREMA_HOST_DEVICE int64_t Target(int64_t index) const {
    const int64_t place = LabelRule{}.Read(mask, index, outputs, run);
    return place == LabelRule::kSkipped ? place : index / inputs * outputs + place;
  }
};

// Overlapping windows can name one place twice. A plane is written in order, so the last one wins.
template <class T>
struct Unpool {
  Unpooling<T> places;
  const T* x;
  T* y;

  CREMA_HOST_DEVICE void operator()(int64_t plane) const {
    for (int64_t i = plane * places.inputs; i < (plane + 1) * places.inputs; ++i) {
      if (const int64_t target = places.Target(i); target >= 0) y[target] = x[i];
    }
  }
};
CREMA_REAL_KERNEL(Unpool);

template <class T>
struct UnpoolBackward {
  Unpooling<T> places;
  const T* dy;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t target = places.Target(i);
    dx.Put(i, target < 0 ? 0 : dy[target]);
  }
};
CREMA_REAL_KERNEL(UnpoolBackward);

}  // namespace crema
