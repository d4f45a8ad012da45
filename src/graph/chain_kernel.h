#pragma once

#include "backend/channel_moments.h"
#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

// γ·((w ⋆ x + b) - mean)/deviation + β = (scale·w) ⋆ x + shift
template <class T>
struct FoldNormalization {
  ChannelWeights<T> weights;
  const T* bias;
  T *scale, *shift;

  CREMA_HOST_DEVICE void operator()(int64_t c) const {
    const ChannelMoments<T> moments = weights.Stored(c);
    scale[c] = weights.scale(c) * moments.inverse_deviation;
    shift[c] = scale[c] * ((bias ? bias[c] : 0) - moments.mean) + weights.bias(c);
  }
};
CREMA_REAL_KERNEL(FoldNormalization);

struct ReluGradient {
  float slope;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T dy, T sign) const {
    return RectifyGradient(dy, sign, slope);
  }
};
CREMA_MAP(ReluGradient);

}  // namespace crema
