#pragma once

#include <cfloat>
#include <cmath>

#include "core/math.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

// In a table of the priors' classes or matches, this marks a prior that adds no loss.
inline constexpr int32_t kNotChosen = -1;

// What the four offsets of a matched prior should be. The error is weight·(offset - target).
struct OffsetTargets {
  std::array<float, 4> targets, weights;
};

// d²/2, or for smooth L1 and |d| ≥ 1, |d| - 1/2.
struct LocationLoss {
  bool is_smooth_l1;

  template <class T>
  CREMA_HOST_DEVICE T operator()(T d) const {
    return is_smooth_l1 && std::abs(d) >= 1 ? std::abs(d) - T(0.5) : d * d / 2;
  }
  template <class T>
  CREMA_HOST_DEVICE T Slope(T d) const {
    return !is_smooth_l1 ? d : d > 1 ? 1 : d < -1 ? -1 : d;
  }
};

// A term for each offset.
template <class T>
struct LocationTerm {
  const T* offsets;
  const int32_t* matches;  // For each four offsets, an index into `table`.
  const OffsetTargets* table;
  LocationLoss loss;
  T weight;

  CREMA_HOST_DEVICE LossSum operator()(int64_t i) const {
    if (matches[i / 4] == kNotChosen) return {};
    return {weight * loss(Weight(i) * Difference(i))};
  }
  CREMA_HOST_DEVICE T Slope(int64_t i) const {
    if (matches[i / 4] == kNotChosen) return 0;
    return weight * Weight(i) * loss.Slope(Weight(i) * Difference(i));
  }

  CREMA_HOST_DEVICE T Weight(int64_t i) const { return table[matches[i / 4]].weights[i % 4]; }
  CREMA_HOST_DEVICE T Difference(int64_t i) const {
    return offsets[i] - table[matches[i / 4]].targets[i % 4];
  }
};
CREMA_TERM_GRADIENT(LocationTerm);

// A term for each prior: the cross-entropy of a softmax, or the sum of those of sigmoids.
template <class T>
struct ConfidenceTerm {
  const T* logits;
  const int32_t* labels;
  int64_t classes;
  bool is_logistic;

  CREMA_HOST_DEVICE T operator()(int64_t prior) const {
    if (labels[prior] == kNotChosen) return 0;
    const T* x = logits + prior * classes;
    if (!is_logistic) {
      const T loss = LogSumExp(x) - x[labels[prior]], most = -std::log(T(FLT_MIN));
      return loss > most ? most : loss;
    }
    T sum = 0;
    for (int64_t c = 0; c < classes; ++c) sum += Softplus(c == labels[prior] ? -x[c] : x[c]);
    return sum;
  }

  CREMA_HOST_DEVICE T LogSumExp(const T* x) const {
    T largest = x[0], sum = 0;
    for (int64_t c = 1; c < classes; ++c) largest = x[c] > largest ? x[c] : largest;
    for (int64_t c = 0; c < classes; ++c) sum += Exp(x[c] - largest);
    return largest + std::log(sum);
  }
};

template <class T>
struct ConfidenceLosses {
  ConfidenceTerm<T> term;
  T* losses;
  CREMA_HOST_DEVICE void operator()(int64_t prior) const { losses[prior] = term(prior); }
};
CREMA_REAL_KERNEL(ConfidenceLosses);

template <class T>
struct ConfidenceGradient {
  ConfidenceTerm<T> term;
  LossFactor<T> factor;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t prior) const {
    const int64_t first = prior * term.classes, label = term.labels[prior];
    if (label == kNotChosen) {
      for (int64_t c = 0; c < term.classes; ++c) dx.Put(first + c, 0);
      return;
    }
    const T* x = term.logits + first;
    const T log_sum = term.is_logistic ? 0 : term.LogSumExp(x);
    for (int64_t c = 0; c < term.classes; ++c) {
      const T chance = term.is_logistic ? Logistic(x[c]) : Exp(x[c] - log_sum);
      dx.Put(first + c, factor.get() * (chance - T(c == label)));
    }
  }
};
CREMA_REAL_KERNEL(ConfidenceGradient);

// The terms of the priors, and then those of the offsets.
template <class T>
struct MultiBoxTerm {
  ConfidenceTerm<T> confidence;
  LocationTerm<T> location;
  int64_t priors;

  CREMA_HOST_DEVICE LossSum operator()(int64_t i) const {
    return i < priors ? LossSum{confidence(i)} : location(i - priors);
  }
};
CREMA_LOSS_TERM(MultiBoxTerm);

}  // namespace crema
