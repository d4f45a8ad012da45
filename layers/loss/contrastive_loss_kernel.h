#pragma once

#include <cmath>

#include "layers/loss/loss_kernel.h"

namespace crema {

template <class T>
struct ContrastiveLoss {
  int64_t length;
  float margin;
  bool legacy;
  const T *a, *b, *similar;
  T* pulls;  // For each pair, the factor of a - b in the gradient. operator() writes them.

  CREMA_HOST_DEVICE LossSum operator()(int64_t pair) const {
    T squared = 0;
    for (int64_t i = pair * length; i < (pair + 1) * length; ++i)
      squared += (a[i] - b[i]) * (a[i] - b[i]);
    if (std::trunc(similar[pair]) != 0) {
      pulls[pair] = 1;
      return {squared / 2};
    }
    const T distance = std::sqrt(squared), shortfall = margin - (legacy ? squared : distance);
    // Caffe's 1e-4 keeps the gradient of two equal points finite.
    pulls[pair] = shortfall <= 0 ? 0 : legacy ? -1 : -shortfall / (distance + T(1e-4));
    return {shortfall <= 0 ? 0 : (legacy ? shortfall : shortfall * shortfall) / 2};
  }

  CREMA_HOST_DEVICE T Slope(int64_t i) const { return pulls[i / length] * (a[i] - b[i]); }
};
CREMA_LOSS_TERM(ContrastiveLoss);
CREMA_TERM_GRADIENT(ContrastiveLoss);

}  // namespace crema
