// The kernels of the weight update. Each blob is cut into segments, and a table lists them all, so
// one launch covers every weight of the net.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

// The solver's numbers for the current step. They live in device memory, so that the host need not
// wait for them, and a GPU's recording of the step does not fix their values.
struct StepState {
  static constexpr int kNever = -1;

  int iteration = 0;
  double rate = 0;
  double chosen_rate = 0;    // The previous step's rate, for a rule that chooses its own.
  double loss = 0;           // Summed over the step's runs.
  int diverged_at = kNever;  // The first iteration whose loss was not finite.

  double gradient_factor = 1;  // For clipping, iter_size and the loss scale.
  bool skips_update = false;

  // Float16 gradients would underflow, so the loss is multiplied by this before Backward.
  float loss_scale = 1;
  int steps_since_overflow = 0;
};

// Up to kMaxSize consecutive values of one weight blob, with their gradients and history.
template <class T>
struct Segment {
  static constexpr int kMaxSize = 4096;
  static constexpr int kMaxHistory = 2;

  T *weights, *diff;
  std::array<T*, kMaxHistory> history;
  int size;
  float lr_mult, decay_mult;
};

struct BeginStep {
  StepState* state;
  int iteration;
  double rate;

  CREMA_HOST_DEVICE void operator()(int64_t) const {
    state->iteration = iteration;
    state->rate = rate;
    state->loss = 0;
  }
};
CREMA_KERNEL_INSTANCE(BeginStep);

template <class T>
struct ClearDiffs {
  const Segment<T>* segments;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const Segment<T> segment = segments[row];
    for (int i = team.rank(); i < segment.size; i += team.size()) segment.diff[i] = 0;
  }
};
CREMA_REAL_KERNEL(ClearDiffs);

template <class T>
struct SumSquaredDiffs {
  const Segment<T>* segments;
  double* sums;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const Segment<T> segment = segments[row];
    const double sum = SumOver(team, 0, segment.size, [&](int64_t i) {
      return double{segment.diff[i]} * segment.diff[i];
    });
    if (team.rank() == 0) sums[row] = sum;
  }
};
CREMA_REAL_KERNEL(SumSquaredDiffs);

// Records the step's loss, computes gradient_factor, and decides whether to skip the update. In
// float16 it also adjusts the loss scale. It is launched as a single row.
struct SettleStep {
  static constexpr int kStepsToDoubleScale = 2000;
  static constexpr float kLargestScale = 0x1p24f;

  StepState* state;
  const double* squares;
  int64_t square_count;  // 0 if nothing needs the norm.
  float clip;            // The limit on the gradient's norm. Negative for none.
  int runs;
  bool scales_loss;
  double* recent_losses;
  int recent_count;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t, const Team& team) const {
    double sum = 0;
    for (int64_t i = team.rank(); i < square_count; i += team.size()) sum += squares[i];
    sum = team.Sum(sum);
    if (team.rank() != 0) return;

    StepState& s = *state;
    recent_losses[s.iteration % recent_count] = s.loss / runs;
    const double norm = std::sqrt(sum) / s.loss_scale;
    // A gradient that overflows even at the smallest scale will never be usable.
    const bool overflowed = !std::isfinite(norm),
               can_retry = scales_loss && s.loss_scale > 0x1p-14f;
    if (s.diverged_at == StepState::kNever &&
        (!std::isfinite(s.loss) || (overflowed && !can_retry))) {
      s.diverged_at = s.iteration;
    }
    s.skips_update = overflowed || s.diverged_at != StepState::kNever;
    s.gradient_factor = (clip >= 0 && norm > clip ? clip / norm : 1) / runs / s.loss_scale;
    if (!scales_loss) return;
    if (overflowed || ++s.steps_since_overflow == kStepsToDoubleScale) {
      s.loss_scale = overflowed ? s.loss_scale / 2 : std::fmin(2 * s.loss_scale, kLargestScale);
      s.steps_since_overflow = 0;
    }
  }
};
CREMA_KERNEL_INSTANCE(SettleStep);

// Adds decay_mult·(l1·sign(w) + l2·w) to a gradient, and clamps it to ±limit.
struct Regularizer {
  float l1, l2, limit;
  float shrinkage = 0;  // Each step also takes away rate·decay_mult·shrinkage·w.

  template <class T>
  CREMA_HOST_DEVICE T operator()(T gradient, T weight, T decay_mult) const {
    const T sum = gradient + l2 * decay_mult * weight + l1 * decay_mult * Sign(weight);
    return sum > limit ? limit : sum < -limit ? -limit : sum;
  }
};

// A Rule has kHistory values of state for each weight, and
//   T operator()(T gradient, T rate, T& history...) const
// which returns the step to subtract. As in Caffe, the diff is left holding that step. A rule that
// changes with time also has At(iteration), which returns the rule for that step.
template <class Rule, class T>
struct ApplyRule {
  Rule rule;
  const Segment<T>* segments;
  const StepState* state;
  Regularizer regularizer;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    if (state->skips_update) return;
    const Segment<T> s = segments[row];
    const T factor = T(state->gradient_factor), rate = T(state->rate) * s.lr_mult;
    const T shrinkage = rate * s.decay_mult * regularizer.shrinkage;
    Rule now = rule;
    if constexpr (requires { now.At(0); }) now = rule.At(state->iteration);
    CREMA_INDEPENDENT_ITERATIONS
    for (int i = team.rank(); i < s.size; i += team.size()) {
      const T w = s.weights[i], gradient = regularizer(factor * s.diff[i], w, T(s.decay_mult));
      const T step = Step(now, gradient, rate, s, i) + shrinkage * w;
      s.diff[i] = step;
      s.weights[i] = w - step;
    }
  }

  CREMA_HOST_DEVICE static T Step(const Rule& rule, T gradient, T rate, const Segment<T>& s,
                                  int i) {
    if constexpr (Rule::kHistory == 0) {
      return rule(gradient, rate);
    } else if constexpr (Rule::kHistory == 1) {
      return rule(gradient, rate, s.history[0][i]);
    } else {
      return rule(gradient, rate, s.history[0][i], s.history[1][i]);
    }
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CREMA_RULE(Rule)                         \
  CREMA_KERNEL_INSTANCE(ApplyRule<Rule, float>); \
  CREMA_KERNEL_INSTANCE(ApplyRule<Rule, double>)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace crema
