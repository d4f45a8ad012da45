// NVIDIA's layer-wise adaptive rates: r = (1 - momentum)·eta·‖w‖ / ‖g‖ for each blob, or 1 if
// either norm is 0. A blob's rate is then rate·r or, if it clips, min(rate, r).
#pragma once

#include "solvers/rules/update_kernel.h"

namespace crema {

// The segments of one blob.
struct SegmentRange {
  int64_t first, count;
};

// Writes Σ w² and then Σ g² to `sums` for each segment.
template <class T>
struct SumSquaresForLarc {
  const Segment<T>* segments;
  double* sums;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const Segment<T> s = segments[row];
    for (int part = 0; part < 2; ++part) {
      const T* values = part == 0 ? s.weights : s.diff;
      const double sum =
          SumOver(team, 0, s.size, [&](int64_t i) { return double{values[i]} * values[i]; });
      if (team.rank() == 0) sums[2 * row + part] = sum;
    }
  }
};
CREMA_REAL_KERNEL(SumSquaresForLarc);

// Overwrites lr_mult in each blob's segments, so that any update rule uses the blob's own rate.
template <class T>
struct ChooseLarcRates {
  const SegmentRange* blobs;
  Segment<T>* segments;
  const double* sums;
  const StepState* state;
  double trust;  // (1 - momentum)·eta
  bool clips;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t blob, const Team& team) const {
    const int64_t first = blobs[blob].first, end = first + blobs[blob].count;
    const double weights =
        std::sqrt(SumOver(team, first, end, [&](int64_t i) { return sums[2 * i]; }));
    const double gradient =
        state->gradient_factor *
        std::sqrt(SumOver(team, first, end, [&](int64_t i) { return sums[2 * i + 1]; }));
    const double ratio = weights > 0 && gradient > 0 ? trust * weights / gradient : 1;
    const double factor = !clips ? ratio : ratio < state->rate ? ratio / state->rate : 1;
    ForOwn(team, first, end, [&](int64_t i) { segments[i].lr_mult = static_cast<float>(factor); });
  }
};
CREMA_REAL_KERNEL(ChooseLarcRates);

}  // namespace crema
