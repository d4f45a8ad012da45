#pragma once

#include "backend/kernel.h"

namespace crema {

// In both, a "channel" is an index into the scale, whichever axes that spans.

// out = in·scale + bias, for one row of positions. A null bias is 0.
template <class T>
struct ScaleRows {
  FeatureMaps maps;
  const T *in, *scale, *bias;
  Sink<T> out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const T factor = scale[row % maps.channels], shift = bias ? bias[row % maps.channels] : 0;
    const int64_t end = (row + 1) * maps.positions;
    for (int64_t i = row * maps.positions + team.rank(); i < end; i += team.size()) {
      out.Put(i, in[i] * factor + shift);
    }
  }
};
CREMA_REAL_KERNEL(ScaleRows);

// dscale = Σ dy·x, and dbias = Σ dy. Either may be null.
template <class T>
struct ScaleGradients {
  FeatureMaps maps;
  const T *x, *dy;
  Sink<T> dscale;
  T* dbias;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t channel, const Team& team) const {
    double weighted = 0, sum = 0;
    for (int64_t image = 0; image < maps.batch; ++image) {
      const int64_t first = maps.Offset(image, channel, 0);
      for (int64_t i = first + team.rank(); i < first + maps.positions; i += team.size()) {
        weighted += dy[i] * x[i];
        sum += dy[i];
      }
    }
    weighted = team.Sum(weighted);
    sum = team.Sum(sum);
    if (team.rank() == 0 && dscale.data) dscale.Put(channel, T(weighted));
    if (team.rank() == 0 && dbias) dbias[channel] += T(sum);
  }
};
CREMA_REAL_KERNEL(ScaleGradients);

}  // namespace crema
