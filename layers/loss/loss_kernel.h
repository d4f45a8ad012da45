// A loss is the sum of many terms over a divisor. A Term has LossSum operator()(int64_t) const.
#pragma once

#include "backend/kernel.h"

namespace crema {

struct LossSum {
  double loss = 0;
  double counted = 0;  // The terms that are not ignored.
};

template <class Term>
struct SumTerms {
  Term term;
  Runs runs;
  LossSum* sums;  // One for each run.

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    LossSum sum;
    ForOwn(team, runs.Begin(run), runs.End(run), [&](int64_t i) {
      const LossSum one = term(i);
      sum = {sum.loss + one.loss, sum.counted + one.counted};
    });
    sum = {team.Sum(sum.loss), team.Sum(sum.counted)};
    if (team.rank() == 0) sums[run] = sum;
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template.
#define CREMA_LOSS_TERM(Term)                   \
  CREMA_KERNEL_INSTANCE(SumTerms<Term<float>>); \
  CREMA_KERNEL_INSTANCE(SumTerms<Term<double>>)
// NOLINTEND(bugprone-macro-parentheses)

template <class T>
struct FinishLoss {
  const LossSum* sums;
  int64_t count;
  double fixed_divisor;  // If 0, the divisor is the number of terms that are not ignored.
  T *loss, *divisor;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t, const Team& team) const {
    double sum = 0, counted = 0;
    ForOwn(team, 0, count, [&](int64_t i) {
      sum += sums[i].loss;
      counted += sums[i].counted;
    });
    sum = team.Sum(sum);
    counted = team.Sum(counted);
    if (team.rank() != 0) return;
    *divisor = fixed_divisor > 0 ? T(fixed_divisor) : counted > 0 ? T(counted) : 1;
    *loss = T(sum / *divisor);
  }
};
CREMA_REAL_KERNEL(FinishLoss);

// The factor by which every term's gradient is multiplied.
template <class T>
struct LossFactor {
  const T *dloss, *divisor;
  CREMA_HOST_DEVICE T get() const { return *dloss / *divisor; }
};

// The gradient of a loss with a term for each value, whose Term has T Slope(int64_t) const.
template <class Term, class T>
struct TermGradient {
  Term term;
  LossFactor<T> factor;
  Sink<T> dx;
  CREMA_HOST_DEVICE void operator()(int64_t i) const { dx.Put(i, factor.get() * term.Slope(i)); }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template.
#define CREMA_TERM_GRADIENT(Term)                          \
  CREMA_KERNEL_INSTANCE(TermGradient<Term<float>, float>); \
  CREMA_KERNEL_INSTANCE(TermGradient<Term<double>, double>)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace crema
