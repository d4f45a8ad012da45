#pragma once

#include "backend/kernel.h"

namespace crema {

// Keeps the `kept` regions of each image that have the highest losses. Earlier regions win ties.
// The others get the ignored label and weights of 0.
template <class T>
struct KeepHardRegions {
  int64_t regions, weights_each, kept;
  int ignored;
  const T *boxes, *losses, *labels, *weights;  // A box is five values, beginning with its image.
  T *kept_labels, *kept_weights;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t own, const Team& team) const {
    const double before = SumOver(team, 0, regions, [&](int64_t other) {
      return boxes[5 * other] == boxes[5 * own] &&
             (losses[other] > losses[own] || (losses[other] == losses[own] && other < own));
    });
    const bool stays = before < static_cast<double>(kept);
    if (team.rank() == 0) kept_labels[own] = stays ? labels[own] : T(ignored);
    ForOwn(team, own * weights_each, (own + 1) * weights_each,
           [&](int64_t i) { kept_weights[i] = stays ? weights[i] : 0; });
  }
};
CREMA_REAL_KERNEL(KeepHardRegions);

}  // namespace crema
