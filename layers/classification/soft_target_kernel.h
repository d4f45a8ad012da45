// The softmax loss for targets that are spread over several classes, by label smoothing or mixup.
#pragma once

#include <cmath>

#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

// Each term is -Σ t·log p over the classes. A label gives 1 - smoothing of its share to its own
// class, and spreads the rest evenly over all classes. An ignored label has no share.
template <class T>
struct SoftTargetLoss {
  Labelled<T> probabilities;
  const T* scores;           // Before the softmax.
  const T *others, *shares;  // Mixup's second labels, and their shares. Both may be null.
  float smoothing;

  struct Target {
    int64_t own, other;
    T own_share, other_share;

    CREMA_HOST_DEVICE T total() const { return own_share + other_share; }
  };

  // An out-of-range second label is not reported here. It is some other row's own label, and that
  // row reports it.
  CREMA_HOST_DEVICE Target Read(int64_t row) const {
    const int64_t own = probabilities.Label(row);
    const T other = others ? others[row] : -1, share = others ? shares[row] : 0;
    const bool has_other =
        other > -1 && other < T(probabilities.rows.length) && !probabilities.rule.Ignores(other);
    return {own, has_other ? static_cast<int64_t>(other) : LabelRule::kSkipped,
            own == LabelRule::kSkipped ? 0 : 1 - share, has_other ? share : 0};
  }

  // A small probability underflows, so -log p is computed as log Σ e^x - x. That log-sum is
  // recovered from the largest probability, as x[best] - log p[best].
  CREMA_HOST_DEVICE LossSum operator()(int64_t row) const {
    const Target target = Read(row);
    if (target.total() == 0) return {};
    const AxisRows& rows = probabilities.rows;
    const T* x = scores + rows.Start(row);
    int64_t best = 0;
    double sum = 0;
    for (int64_t c = 0; c < rows.length; ++c) {
      sum += x[c * rows.inner];
      if (x[c * rows.inner] > x[best * rows.inner]) best = c;
    }
    const double log_sum = x[best * rows.inner] - std::log(double{probabilities.Score(row, best)});
    double at_labels = 0;
    if (target.own_share > 0)
      at_labels += target.own_share * (log_sum - x[target.own * rows.inner]);
    if (target.other_share > 0)
      at_labels += target.other_share * (log_sum - x[target.other * rows.inner]);
    const double at_all =
        smoothing > 0 ? target.total() * (log_sum - sum / static_cast<double>(rows.length)) : 0;
    return {(1.0 - smoothing) * at_labels + smoothing * at_all, target.total()};
  }
};
CREMA_LOSS_TERM(SoftTargetLoss);

// dx = p·Σ t - t
template <class T>
struct SoftTargetBackward {
  SoftTargetLoss<T> term;
  LossFactor<T> factor;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const Labelled<T>& p = term.probabilities;
    const auto target = term.Read(row);
    const T gain = factor.get(), smoothing = term.smoothing;
    const T spread = smoothing * target.total() / T(p.rows.length);
    const int64_t start = p.rows.Start(row);
    ForOwn(team, 0, p.rows.length, [&](int64_t c) {
      const int64_t at = start + c * p.rows.inner;
      const T share =
          (c == target.own ? target.own_share : 0) + (c == target.other ? target.other_share : 0);
      dx.Put(at, gain * (target.total() * p.scores[at] - (1 - smoothing) * share - spread));
    });
  }
};
CREMA_REAL_KERNEL(SoftTargetBackward);

}  // namespace crema
