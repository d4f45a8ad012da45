#pragma once

#include "backend/kernel.h"
#include "graph/run_state.h"

namespace crema {

// Each value's random number is drawn by its index in Caffe's order, so the mask is the same in any
// layout. A row is contiguous: one pixel's channels (channels-last), or one whole image (NCHW).
template <class T>
struct Drop {
  float ratio;
  bool scales_up;
  RunHandle run;
  int64_t length;     // The number of values in a row.
  int64_t positions;  // The rows per image: its pixels if channels-last, and 1 if NCHW.
  const T* in;
  Sink<T> out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const Random random = run.random();
    const int64_t first = row / positions * positions * length + row % positions;
    const Real<T> gain = scales_up ? 1 / (1 - Real<T>(ratio)) : 1;
    for (int64_t i = team.rank(); i < length; i += team.size()) {
      const bool kept = random.Uniform(first + i * positions) >= ratio;
      out.Put(row * length + i, in[row * length + i] * (kept ? gain : 0));
    }
  }
};
CREMA_KERNEL(Drop);

}  // namespace crema
