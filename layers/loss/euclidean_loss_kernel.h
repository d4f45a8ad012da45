#pragma once

#include "layers/loss/loss_kernel.h"

namespace crema {

template <class T>
struct EuclideanLoss {
  const T *a, *b;
  CREMA_HOST_DEVICE LossSum operator()(int64_t i) const { return {Slope(i) * Slope(i) / 2}; }
  CREMA_HOST_DEVICE T Slope(int64_t i) const { return a[i] - b[i]; }
};
CREMA_LOSS_TERM(EuclideanLoss);
CREMA_TERM_GRADIENT(EuclideanLoss);

}  // namespace crema
