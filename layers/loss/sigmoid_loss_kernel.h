#pragma once

#include "core/math.h"
#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

// -t·log σ(x) - (1 - t)·log(1 - σ(x)) = log(1 + e^x) - t·x
template <class T>
struct SigmoidLoss {
  LabelRule rule;
  const T *x, *targets;

  CREMA_HOST_DEVICE LossSum operator()(int64_t i) const {
    if (rule.Ignores(targets[i])) return {};
    // Each branch avoids cancellation, so that a confident, right answer keeps its small loss.
    return {
        x[i] > 0 ? Softplus(-x[i]) + (1 - targets[i]) * x[i] : Softplus(x[i]) - targets[i] * x[i],
        1};
  }

  CREMA_HOST_DEVICE T Slope(int64_t i) const {
    return rule.Ignores(targets[i]) ? 0 : Logistic(x[i]) - targets[i];
  }
};
CREMA_LOSS_TERM(SigmoidLoss);
CREMA_TERM_GRADIENT(SigmoidLoss);

}  // namespace crema
