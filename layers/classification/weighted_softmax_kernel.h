#pragma once

#include <cfloat>
#include <cmath>

#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

// Each term is -alpha·weight[label]·(1 - p)^gamma·log p, for the label's probability p.
template <class T>
struct WeightedSoftmaxLoss {
  Labelled<T> probabilities;
  float alpha, gamma;
  const float* weights;  // Null acts as ones.

  struct Own {
    T weight, p, log;
  };
  CREMA_HOST_DEVICE Own Read(int64_t row, int64_t label) const {
    const T p = probabilities.Score(row, label);
    return {alpha * (weights ? weights[label] : 1), p, std::log(p < FLT_MIN ? FLT_MIN : p)};
  }

  CREMA_HOST_DEVICE LossSum operator()(int64_t row) const {
    const int64_t label = probabilities.Label(row);
    if (label == LabelRule::kSkipped) return {};
    const Own own = Read(row, label);
    return {-own.weight * std::pow(1 - own.p, T(gamma)) * own.log, 1};
  }

  // Returns the factor that turns the ordinary softmax loss's gradient into this term's.
  CREMA_HOST_DEVICE T Gain(int64_t row, int64_t label) const {
    const Own own = Read(row, label);
    const T rest = 1 - own.p, focus = rest > 0 ? gamma * own.p * own.log / rest : 0;
    return own.weight * std::pow(rest, T(gamma)) * (1 - focus);
  }
};
CREMA_LOSS_TERM(WeightedSoftmaxLoss);

template <class T>
struct WeightedSoftmaxBackward {
  WeightedSoftmaxLoss<T> term;
  LossFactor<T> factor;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const Labelled<T>& p = term.probabilities;
    const int64_t label = p.Label(row), start = p.rows.Start(row);
    const T gain = label == LabelRule::kSkipped ? 0 : factor.get() * term.Gain(row, label);
    ForOwn(team, 0, p.rows.length, [&](int64_t c) {
      const int64_t at = start + c * p.rows.inner;
      dx.Put(at, gain * (p.scores[at] - T(c == label)));
    });
  }
};
CREMA_REAL_KERNEL(WeightedSoftmaxBackward);

template <class T>
struct ShowSoftmaxTerms {
  WeightedSoftmaxLoss<T> term;
  T* terms;
  CREMA_HOST_DEVICE void operator()(int64_t row) const { terms[row] = T(term(row).loss); }
};
CREMA_REAL_KERNEL(ShowSoftmaxTerms);

}  // namespace crema
