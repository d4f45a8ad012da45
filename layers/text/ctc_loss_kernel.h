// Connectionist temporal classification (Graves et al., 2006), in logarithms. A sample's n labels
// make 2n + 1 states: a blank before each label, and one after the last.
#pragma once

#include <cmath>

#include "core/math.h"
#include "layers/classification/labels.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

// log Σ e^x for each row, which turns scores into log-probabilities.
template <class T>
struct LogSumRows {
  int64_t length;
  const T* x;
  double* sums;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const T* first = x + row * length;
    T most = first[0];
    for (int64_t c = team.rank(); c < length; c += team.size())
      most = first[c] > most ? first[c] : most;
    most = team.Max(most);
    const double sum = SumOver(team, 0, length, [&](int64_t c) { return Exp(first[c] - most); });
    if (team.rank() == 0) sums[row] = most + std::log(sum);
  }
};
CREMA_REAL_KERNEL(LogSumRows);

template <class T>
struct CtcLattice {
  int64_t steps, samples, classes, most_labels;
  const T* scores;         // (steps, samples, classes)
  const double* log_sums;  // (steps, samples)
  // For each sample, this holds the loss, the number of states, each state's class, β, and a row
  // for each step. That row first holds α. The β recursion then replaces it with each state's
  // posterior probability, or share.
  double* notes;

  CREMA_HOST_DEVICE int64_t width() const { return 2 * most_labels + 1; }
  CREMA_HOST_DEVICE int64_t notes_each() const { return 2 + (2 + steps) * width(); }
  CREMA_HOST_DEVICE double& Loss(int64_t n) const { return notes[n * notes_each()]; }
  CREMA_HOST_DEVICE double& States(int64_t n) const { return notes[n * notes_each() + 1]; }
  CREMA_HOST_DEVICE double* Classes(int64_t n) const { return notes + n * notes_each() + 2; }
  CREMA_HOST_DEVICE double* Beta(int64_t n) const { return Classes(n) + width(); }
  CREMA_HOST_DEVICE double* Step(int64_t n, int64_t t) const {
    return Classes(n) + (2 + t) * width();
  }

  CREMA_HOST_DEVICE double LogProbability(int64_t t, int64_t n, int64_t c) const {
    return scores[(t * samples + n) * classes + c] - log_sums[t * samples + n];
  }
  // Returns sample n's loss, as a Term of loss_kernel.h.
  CREMA_HOST_DEVICE LossSum operator()(int64_t n) const { return {Loss(n), 1}; }
};
CREMA_LOSS_TERM(CtcLattice);

template <class T>
struct FillCtcLattice {
  static constexpr double kNever = -1e300;  // Stands for log 0, but stays finite in sums.

  CtcLattice<T> lattice;
  int blank;
  bool needs_shares;
  RunHandle run;
  const T* labels;

  CREMA_HOST_DEVICE static double LogAdd(double a, double b) {
    return (a > b ? a : b) + std::log1p(std::exp(-std::abs(a - b)));
  }

  // Writes each state's class, and returns the number of states. If the labels need more steps than
  // there are, it reports a fault with the negative index ~n, and returns 0.
  CREMA_HOST_DEVICE int64_t ListStates(int64_t n, double* classes) const {
    int64_t states = 1, needed = 0;
    classes[0] = blank;
    for (int64_t i = n * lattice.most_labels; i < (n + 1) * lattice.most_labels; ++i) {
      const int64_t label = LabelRule{true, blank}.Read(labels, i, lattice.classes, run);
      if (label == LabelRule::kSkipped) continue;
      needed +=
          states > 1 && classes[states - 2] == double(label) ? 2 : 1;  // A repeat needs a blank.
      classes[states++] = double(label);
      classes[states++] = blank;
    }
    if (needed <= lattice.steps) return states;
    run.Report(~n, double(needed));
    return 0;
  }

  CREMA_HOST_DEVICE void operator()(int64_t n) const {
    double* classes = lattice.Classes(n);
    const int64_t states = ListStates(n, classes);
    lattice.States(n) = double(states);
    lattice.Loss(n) = 0;
    if (states == 0) return;
    const auto emits = [&](int64_t t, int64_t s) {
      return lattice.LogProbability(t, n, static_cast<int64_t>(classes[s]));
    };
    // A path may skip the blank between two labels that differ.
    const auto skips_to = [&](int64_t s) {
      return s >= 2 && s < states && classes[s] != classes[s - 2];
    };

    for (int64_t t = 0; t < lattice.steps; ++t) {
      double* alpha = lattice.Step(n, t);
      const double* last = alpha - lattice.width();
      for (int64_t s = 0; s < states; ++s) {
        double reach = t > 0 ? last[s] : s < 2 ? 0 : kNever;
        if (t > 0 && s > 0) reach = LogAdd(reach, last[s - 1]);
        if (t > 0 && skips_to(s)) reach = LogAdd(reach, last[s - 2]);
        alpha[s] = reach + emits(t, s);
      }
    }
    const double* end = lattice.Step(n, lattice.steps - 1) + states;
    const double total = states > 1 ? LogAdd(end[-1], end[-2]) : end[-1];
    lattice.Loss(n) = -total;
    if (!needs_shares) return;

    double* beta = lattice.Beta(n);
    for (int64_t s = 0; s < states; ++s) beta[s] = s + 2 >= states ? 0 : kNever;
    for (int64_t t = lattice.steps - 1; t >= 0; --t) {
      double* shares = lattice.Step(n, t);
      for (int64_t s = 0; s < states; ++s) {
        shares[s] = std::exp(shares[s] + beta[s] - total);
        beta[s] += emits(t, s);
      }
      for (int64_t s = 0; s + 1 < states; ++s) {
        beta[s] = LogAdd(beta[s], beta[s + 1]);
        if (skips_to(s + 2)) beta[s] = LogAdd(beta[s], beta[s + 2]);
      }
    }
  }
};
CREMA_REAL_KERNEL(FillCtcLattice);

// dx = softmax(x) - the share of paths that emit each class, for one step of one sample.
template <class T>
struct CtcBackward {
  CtcLattice<T> lattice;
  const T* dloss;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t row) const {
    const int64_t t = row / lattice.samples, n = row % lattice.samples,
                  start = row * lattice.classes;
    const auto states = static_cast<int64_t>(lattice.States(n));
    const T gain = states > 0 ? *dloss : 0;
    for (int64_t c = 0; c < lattice.classes; ++c)
      dx.Put(start + c, gain * Exp(T(lattice.LogProbability(t, n, c))));
    for (int64_t s = 0; s < states; ++s)
      dx.data[start + static_cast<int64_t>(lattice.Classes(n)[s])] -=
          gain * T(lattice.Step(n, t)[s]);
  }
};
CREMA_REAL_KERNEL(CtcBackward);

}  // namespace crema
