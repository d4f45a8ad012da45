#pragma once

#include "backend/kernel.h"

namespace crema {

// The gradient that the host worked out, times the loss's weight.
template <class T>
struct WeighGradient {
  const float* gradient;
  const T* dloss;
  Sink<T> dx;
  CREMA_HOST_DEVICE void operator()(int64_t i) const { dx.Put(i, *dloss * gradient[i]); }
};
CREMA_REAL_KERNEL(WeighGradient);

}  // namespace crema
