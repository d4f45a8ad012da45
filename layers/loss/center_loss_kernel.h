#pragma once

#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

template <class T>
struct CenterLoss {
  int64_t samples, classes, length;
  RunHandle run;
  const T *x, *labels, *centres;

  CREMA_HOST_DEVICE int64_t Label(int64_t sample) const {
    return LabelRule{}.Read(labels, sample, classes, run);
  }
  CREMA_HOST_DEVICE LossSum operator()(int64_t i) const { return {Slope(i) * Slope(i) / 2}; }
  CREMA_HOST_DEVICE T Slope(int64_t i) const {
    const int64_t label = Label(i / length);
    return label == LabelRule::kSkipped ? 0 : x[i] - centres[label * length + i % length];
  }
};
CREMA_LOSS_TERM(CenterLoss);
CREMA_TERM_GRADIENT(CenterLoss);

// Accumulates the update that serves as a centre's gradient: Σ (centre - x) / (n + 1), over the n
// samples of its class.
template <class T>
struct MoveCentres {
  CenterLoss<T> term;
  const T* dloss;
  float loss_weight;  // `dloss` is divided by this, which leaves only the solver's loss scale.
  T* dcentres;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t label, const Team& team) const {
    int64_t members = 0;
    for (int64_t sample = 0; sample < term.samples; ++sample)
      members += term.Label(sample) == label;
    const T factor = (loss_weight == 0 ? 1 : *dloss / T(loss_weight)) / T(members + 1);
    for (int64_t sample = 0; members > 0 && sample < term.samples; ++sample) {
      if (term.Label(sample) != label) continue;
      ForOwn(team, 0, term.length, [&](int64_t i) {
        dcentres[label * term.length + i] -= factor * term.Slope(sample * term.length + i);
      });
    }
  }
};
CREMA_REAL_KERNEL(MoveCentres);

}  // namespace crema
