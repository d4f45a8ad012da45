// The state that kernels share with the plan that runs them. It lives in device memory, because a
// recorded kernel's arguments are frozen, and because the host does not wait for each step.
#pragma once

#include <cstdint>

#include "core/host_device.h"
#include "core/random.h"

namespace crema {

// A value that a kernel could not use, such as a label past the last class.
struct Fault {
  int reporter = 0;  // The layer's index plus 1, or 0 if there is no fault.
  int64_t index = 0;
  double value = 0;
};

struct RunState {
  uint64_t run = 0;  // The number of forward runs before this one.
  Fault fault;
  Fault fraction;  // A label or an index that was truncated to a whole number.
};

// One step's handle on the state. Kernels take it by value.
struct RunHandle {
  RunState* state = nullptr;
  Random sequence;  // The layer's own random sequence.
  int reporter = 0;
  // The number of top values on lower ranks. Skipping that many draws gives each rank its own part
  // of the whole batch's random numbers.
  int64_t skipped = 0;

  // Returns random numbers that differ in each forward run, and repeat in its backward run.
  CREMA_HOST_DEVICE Random random() const { return sequence.Fork(state->run).Skip(skipped); }

  // Records a fault, unless one is recorded already. The plan throws it when the host next waits.
  CREMA_HOST_DEVICE void Report(int64_t index, double value) const {
    Claim(state->fault, index, value);
  }
  // Records a label or an index that is not a whole number, for which the plan only warns.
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
