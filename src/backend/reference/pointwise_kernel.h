#pragma once

#include "backend/kernel.h"
#include "backend/pointwise.h"
#include "core/math.h"

namespace crema {

// Applies one stage, except for an activation that is not a rectifier. A row is a pixel's channels
// or, in NCHW, one channel's positions.
template <class T>
struct StageKernel {
  using R = Real<T>;
  FeatureMaps x_maps, y_maps, addend_maps;
  Runs runs;
  const R *scale, *bias, *slopes;
  Rectifier rectifier;
  const T *x, *gate, *addend;
  T* y;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    const int64_t row = runs.Row(run), channels = x_maps.channels;
    if (x_maps.layout == Layout::kChannelsLast) {
      const int64_t image = row / x_maps.positions;
      ForOwn(team, runs.Begin(run), runs.End(run), [&](int64_t c) {
        Put(Of(image, c), row * x_maps.stride() + c, row * addend_maps.stride() + c,
            row * y_maps.stride() + c);
      });
    } else {
      const Channel channel = Of(row / channels, row % channels);
      const int64_t first = row * runs.row_length;
      ForOwn(team, first + runs.Begin(run), first + runs.End(run),
             [&](int64_t i) { Put(channel, i, i, i); });
    }
  }

  struct Channel {
    R scale, bias, gate, slope;
  };

  CREMA_HOST_DEVICE Channel Of(int64_t image, int64_t c) const {
    return {scale ? scale[c] : 1, bias ? bias[c] : 0,
            gate ? R(gate[image * x_maps.channels + c]) : 1, slopes ? slopes[c] : rectifier.slope};
  }

  CREMA_HOST_DEVICE void Put(const Channel& c, int64_t from, int64_t added, int64_t to) const {
    R value = c.gate * (c.scale * R(x[from]) + c.bias);
    if (addend) value += R(addend[added]);
    y[to] = T(rectifier.Clamp(value > 0 ? value : c.slope * value));
  }
};
CREMA_KERNEL(StageKernel);

}  // namespace crema
