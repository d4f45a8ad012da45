#pragma once

#include <cmath>

#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

template <class T>
struct InfogainLoss {
  Labelled<T> probabilities;
  const T* gains;

  CREMA_HOST_DEVICE LossSum operator()(int64_t row) const {
    const int64_t label = probabilities.Label(row), classes = probabilities.rows.length;
    if (label == LabelRule::kSkipped) return {};
    double sum = 0;
    for (int64_t c = 0; c < classes; ++c) {
      sum -= gains[label * classes + c] * std::log(probabilities.Floored(row, c));
    }
    return {sum, 1};
  }
};
CREMA_LOSS_TERM(InfogainLoss);

}  // namespace crema
