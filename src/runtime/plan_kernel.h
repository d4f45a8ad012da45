#pragma once

#include "backend/kernel.h"
#include "graph/run_state.h"

namespace crema {

// Sets the run's number in device memory. As a kernel's argument, it gets there with no wait.
struct BeginRun {
  RunState* state;
  uint64_t run;
  CREMA_HOST_DEVICE void operator()(int64_t) const { state->run = run; }
};
CREMA_KERNEL_INSTANCE(BeginRun);

template <class T>
struct ZeroRows {
  int64_t length, stride;
  T* first;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    ForOwn(team, 0, length, [&](int64_t i) { first[row * stride + i] = 0; });
  }
};
CREMA_REAL_KERNEL(ZeroRows);

// *total += Σ weight·values[i], launched as one row. If `weights` is set, each value has its own.
template <class T>
struct AddWeightedSum {
  const T* values;
  int64_t count;
  double weight;
  double* total;
  const T* weights = nullptr;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t, const Team& team) const {
    double sum = 0;
    for (int64_t i = team.rank(); i < count; i += team.size())
      sum += values[i] * (weights ? double(weights[i]) : weight);
    sum = team.Sum(sum);
    if (team.rank() == 0) *total += sum;
  }
};
CREMA_REAL_KERNEL(AddWeightedSum);

}  // namespace crema
