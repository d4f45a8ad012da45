// Kernels that turn each rank's own statistics, and their gradients, into those of all ranks. The
// all-reduced array holds two sums for each channel, followed by the count of values in a channel.
#pragma once

#include "backend/channel_moments.h"
#include "backend/kernel.h"

namespace crema {

// Turns this rank's mean and variance into Σx and Σx², which can be added across ranks.
template <class R>
struct SumsOfMoments {
  int64_t channels, count;
  const R *mean, *unbiased_variance;
  double* sums;

  CREMA_HOST_DEVICE void operator()(int64_t c) const {
    const auto n = static_cast<double>(count);
    sums[2 * c] = n * mean[c];
    sums[2 * c + 1] = (n - 1) * unbiased_variance[c] + n * mean[c] * mean[c];
    if (c == 0) sums[2 * channels] = n;
  }
};
CREMA_REAL_KERNEL(SumsOfMoments);

template <class R>
struct MomentsOfSums {
  int64_t channels;
  const double* sums;
  ChannelWeights<R> weights;
  R *mean, *variance;

  CREMA_HOST_DEVICE void operator()(int64_t c) const {
    const double n = sums[2 * channels], m = sums[2 * c] / n, spread = sums[2 * c + 1] / n - m * m;
    mean[c] = R(m);
    variance[c] = R(spread < 0 ? 0 : spread);
    weights.Observe(c, mean[c], variance[c], static_cast<int64_t>(n));
  }
};
CREMA_REAL_KERNEL(MomentsOfSums);

template <class R>
struct SumsOfGradients {
  const R *own_dbias, *own_dscale;
  R *dbias, *dscale;
  double* sums;

  CREMA_HOST_DEVICE void operator()(int64_t c) const {
    sums[2 * c] = own_dbias[c];
    sums[2 * c + 1] = own_dscale[c];
    if (dbias) dbias[c] += own_dbias[c];
    if (dscale) dscale[c] += own_dscale[c];
  }
};
CREMA_REAL_KERNEL(SumsOfGradients);

// The gradient through the statistics is dx -= gain·(Σg + x̂·Σ(g·x̂))/n. This kernel finds the
// coefficients that put it in the form dx += slope·(x - mean) + offset.
template <class R>
struct SlopesOfSums {
  int64_t channels;
  const double* sums;
  ChannelWeights<R> weights;
  R *slope, *offset;

  CREMA_HOST_DEVICE void operator()(int64_t c) const {
    const R inverse_deviation = weights.Stored(c).inverse_deviation;
    const double gain = weights.scale(c) * inverse_deviation / sums[2 * channels];
    slope[c] = R(-gain * inverse_deviation * sums[2 * c + 1]);
    offset[c] = R(-gain * sums[2 * c]);
  }
};
CREMA_REAL_KERNEL(SlopesOfSums);

// dx += slope·(x - mean) + offset. A row is one pixel's channels or, in NCHW, one channel's
// positions.
template <class T>
struct AddSlopes {
  FeatureMaps maps;
  const Real<T>*mean, *slope, *offset;
  const T* x;
  Sink<T> dx;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const auto add = [&](int64_t at, int64_t c) {
      dx.Put(at, slope[c] * (x[at] - mean[c]) + offset[c]);
    };
    if (maps.layout == Layout::kChannelsLast) {
      ForOwn(team, 0, maps.channels, [&](int64_t c) { add(row * maps.channels + c, c); });
    } else {
      ForOwn(team, 0, maps.positions,
             [&](int64_t i) { add(row * maps.positions + i, row % maps.channels); });
    }
  }
};
CREMA_KERNEL(AddSlopes);

}  // namespace crema
