#pragma once

#include "backend/channel_moments.h"
#include "backend/kernel.h"

namespace crema {

// Composes the per-channel map scale·x + shift with a following γ·(x - mean)/deviation + β, and
// writes the result back to `scale` and `shift`.
template <class T>
struct FoldAffine {
  ChannelWeights<T> weights;
  bool is_first;  // If true, the map so far is the identity, and `scale` and `shift` are not read.
  T *scale, *shift;

  CREMA_HOST_DEVICE void operator()(int64_t c) const {
    const ChannelMoments<T> moments = weights.Stored(c);
    const T gain = weights.scale(c) * moments.inverse_deviation;
    scale[c] = is_first ? gain : gain * scale[c];
    shift[c] = gain * ((is_first ? 0 : shift[c]) - moments.mean) + weights.bias(c);
  }
};
CREMA_REAL_KERNEL(FoldAffine);

}  // namespace crema
