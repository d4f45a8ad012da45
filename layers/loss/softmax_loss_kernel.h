#pragma once

#include <cfloat>
#include <cmath>

#include "backend/kernel.h"
#include "layers/loss/labels.h"

namespace crema {

// One team sums the loss of all rows.
template <class T>
struct SoftmaxLossForward {
  AxisRows rows;
  LabelRule rule;
  PassHandle pass;
  int64_t fixed_divisor;  // 0 divides by the labels that count.
  const T *probabilities, *labels;
  T *loss, *divisor;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t, const Team& team) const {
    double sum = 0, counted = 0;
    for (int64_t row = team.rank(); row < rows.rows(); row += team.size()) {
      const int64_t label = rule.Read(labels, row, rows.length, pass);
      if (label == LabelRule::kSkipped) continue;
      const T probability = probabilities[rows.Start(row) + label * rows.inner];
      sum -= std::log(probability < FLT_MIN ? FLT_MIN : probability);
      ++counted;
    }
    sum = team.Sum(sum);
    counted = team.Sum(counted);
    if (team.rank() != 0) return;
    *divisor = fixed_divisor > 0 ? T(fixed_divisor) : counted > 0 ? T(counted) : 1;
    *loss = T(sum / *divisor);
  }
};
CREMA_REAL_KERNEL(SoftmaxLossForward);

// dx = dloss·(p - [the class is the label]) / divisor
template <class T>
struct SoftmaxLossBackward {
  AxisRows rows;
  LabelRule rule;
  PassHandle pass;
  const T *probabilities, *labels, *dloss, *divisor;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t label = rule.Read(labels, row, rows.length, pass), start = rows.Start(row);
    const T factor = label == LabelRule::kSkipped ? 0 : *dloss / *divisor;
    for (int64_t c = team.rank(); c < rows.length; c += team.size()) {
      const int64_t at = start + c * rows.inner;
      dx.Put(at, factor * (probabilities[at] - T(c == label)));
    }
  }
};
CREMA_REAL_KERNEL(SoftmaxLossBackward);

}  // namespace crema
