#pragma once

#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

template <class T>
struct HingeLoss {
  Labelled<T> scores;
  bool squared;

  CREMA_HOST_DEVICE LossSum operator()(int64_t i) const {
    const T shortfall = 1 - Side(i) * scores.scores[i];
    return {shortfall <= 0 ? 0 : squared ? shortfall * shortfall : shortfall};
  }

  CREMA_HOST_DEVICE T Slope(int64_t i) const {
    const T side = Side(i), shortfall = 1 - side * scores.scores[i];
    return shortfall <= 0 ? 0 : squared ? -2 * side * shortfall : -side;
  }

  // Returns the sign that score number `i` should have: 1 at the label, and -1 elsewhere.
  CREMA_HOST_DEVICE T Side(int64_t i) const {
    return scores.Label(i / scores.rows.length) == i % scores.rows.length ? 1 : -1;
  }
};
CREMA_LOSS_TERM(HingeLoss);
CREMA_TERM_GRADIENT(HingeLoss);

}  // namespace crema
