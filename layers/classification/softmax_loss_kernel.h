#pragma once

#include <cfloat>
#include <cmath>

#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

template <class T>
struct SoftmaxLoss {
  Labelled<T> probabilities;

  CREMA_HOST_DEVICE LossSum operator()(int64_t row) const {
    const int64_t label = probabilities.Label(row);
    if (label == LabelRule::kSkipped) return {};
    const T probability = probabilities.Score(row, label);
    return {-std::log(probability < FLT_MIN ? FLT_MIN : probability), 1};
  }
};
CREMA_LOSS_TERM(SoftmaxLoss);

// dx = p·Σ t - t, where the target t is the label's row of `gains`, or one-hot if that is null.
template <class T>
struct SoftmaxLossBackward {
  Labelled<T> probabilities;
  const T* gains;
  LossFactor<T> factor;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const AxisRows& rows = probabilities.rows;
    const int64_t label = probabilities.Label(row), start = rows.Start(row);
    const bool counts = label != LabelRule::kSkipped;
    const T* target = gains && counts ? gains + label * rows.length : nullptr;
    T total = 1;
    if (target) {
      total = 0;
      ForOwn(team, 0, rows.length, [&](int64_t c) { total += target[c]; });
      total = team.Sum(total);
    }
    const T gain = counts ? factor.get() : 0;
    ForOwn(team, 0, rows.length, [&](int64_t c) {
      const int64_t at = start + c * rows.inner;
      dx.Put(at, gain * (total * probabilities.scores[at] - (target ? target[c] : T(c == label))));
    });
  }
};
CREMA_REAL_KERNEL(SoftmaxLossBackward);

}  // namespace crema
