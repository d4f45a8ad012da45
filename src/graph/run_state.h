// What kernels share with the plan that runs them. It lives in device memory, because a recorded
// step's arguments are frozen, and because the host does not wait for a step to learn its outcome.
#pragma once

#include <cstdint>

#include "core/host_device.h"
#include "core/random.h"

namespace crema {

// A value that a kernel could not use, such as a label past the last class.
struct Fault {
  int reporter = 0;  // The layer's number, from 1. It is 0 while all is well.
  int64_t index = 0;
  double value = 0;
};

struct RunState {
  uint64_t run = 0;  // Forward runs before this one.
  Fault fault;
  Fault fraction;  // A label or an index that was cut to a whole number.
};

// One step's handle on the state. Kernels take it by value.
struct RunHandle {
  RunState* state = nullptr;
  Random sequence;  // The layer's own.
  int reporter = 0;
  int64_t skipped = 0;  // The values that earlier ranks have, of the whole batch's top.

  // Numbers that differ in each forward run, and stay the same for its backward run.
  CREMA_HOST_DEVICE Random random() const { return sequence.Fork(state->run).Skip(skipped); }

  // The first report stands. The plan throws it when the host next waits.
  CREMA_HOST_DEVICE void Report(int64_t index, double value) const {
    Claim(state->fault, index, value);
  }
  // The same, but the plan only warns.
  CREMA_HOST_DEVICE void ReportFraction(int64_t index, double value) const {
    Claim(state->fraction, index, value);
  }

 private:
  CREMA_HOST_DEVICE void Claim(Fault& slot, int64_t index, double value) const {
#ifdef __CUDA_ARCH__
    if (atomicCAS(&slot.reporter, 0, reporter) != 0) return;
#else
    if (!__sync_bool_compare_and_swap(&slot.reporter, 0, reporter)) return;
#endif
    slot.index = index;
    slot.value = value;
  }
};

}  // namespace crema
