#pragma once

#include <cmath>

#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

template <class T>
struct MultinomialLoss {
  Labelled<T> probabilities;

  CREMA_HOST_DEVICE LossSum operator()(int64_t row) const {
    const int64_t label = probabilities.Label(row);
    return {label == LabelRule::kSkipped ? 0 : -std::log(probabilities.Floored(row, label))};
  }

  CREMA_HOST_DEVICE T Slope(int64_t i) const {
    const int64_t row = i / probabilities.rows.length, c = i % probabilities.rows.length;
    return probabilities.Label(row) == c ? -1 / probabilities.Floored(row, c) : 0;
  }
};
CREMA_LOSS_TERM(MultinomialLoss);
CREMA_TERM_GRADIENT(MultinomialLoss);

}  // namespace crema
