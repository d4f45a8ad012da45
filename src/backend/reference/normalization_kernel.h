#pragma once

#include "backend/channel_moments.h"
#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

template <class T>
struct FindMoments {
  using R = Real<T>;
  FeatureMaps maps;
  ChannelWeights<R> weights;
  const T* x;
  ChannelMoments<R>* moments;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t channel, const Team& team) const {
    if (weights.statistics != Statistics::kBatch) {
      if (team.rank() == 0) moments[channel] = weights.Stored(channel);
      return;
    }
    const int64_t count = maps.batch * maps.positions;
    double sum = 0;
    for (int64_t i = team.rank(); i < count; i += team.size()) {
      sum += R(x[maps.OffsetInChannel(channel, i)]);
    }
    const double mean = team.Sum(sum) / static_cast<double>(count);
    double squares = 0;
    for (int64_t i = team.rank(); i < count; i += team.size()) {
      const double distance = R(x[maps.OffsetInChannel(channel, i)]) - mean;
      squares += distance * distance;
    }
    const double variance = team.Sum(squares) / static_cast<double>(count);
    if (team.rank() == 0) moments[channel] = weights.Observe(channel, R(mean), R(variance), count);
  }
};
CREMA_KERNEL(FindMoments);

// The maps of x, y and the residual, which differ only in their strides.
struct NormalizedMaps {
  FeatureMaps x, y, residual;
};

template <class T>
struct NormalizeForward {
  using R = Real<T>;
  NormalizedMaps maps;
  ChannelWeights<R> weights;
  const ChannelMoments<R>* moments;
  const T* x;
  const T* residual;
  float slope, ceiling;
  T* y;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t c = maps.x.Locate(index).channel;
    const R normal = (x[maps.x.Offset(index)] - moments[c].mean) * moments[c].inverse_deviation;
    const R added = residual ? R(residual[maps.residual.Offset(index)]) : 0;
    const R value = Rectify(weights.scale(c) * normal + weights.bias(c) + added, slope);
    y[maps.y.Offset(index)] = T(value > ceiling ? ceiling : value);
  }
};
CREMA_KERNEL(NormalizeForward);

// With g the gradient before the rectifier:
//   dbias = Σg,  dscale = Σg·x̂,  dx = scale·inverse_deviation·(g - mean(g) - x̂·mean(g·x̂)),
// where the two means are left out unless the statistics are the batch's.
template <class T>
struct NormalizeBackward {
  using R = Real<T>;
  NormalizedMaps maps;
  ChannelWeights<R> weights;
  const ChannelMoments<R>* moments;
  const T *x, *y, *dy;
  float slope, ceiling;
  Sink<T> dx, dresidual;
  R *dscale, *dbias;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t channel, const Team& team) const {
    const ChannelMoments<R> m = moments[channel];
    const auto at = [&](const FeatureMaps& own, int64_t i) {
      return own.OffsetInChannel(channel, i);
    };
    const auto normal = [&](int64_t i) {
      return (x[at(maps.x, i)] - m.mean) * m.inverse_deviation;
    };
    const auto gradient = [&](int64_t i) {
      const R sign =
          y ? R(y[at(maps.y, i)]) : weights.scale(channel) * normal(i) + weights.bias(channel);
      return sign >= ceiling && slope == 0 ? 0 : RectifyGradient<R>(dy[at(maps.y, i)], sign, slope);
    };
    const int64_t count = maps.x.pixels();
    double sum = 0, weighted = 0;
    for (int64_t i = team.rank(); i < count; i += team.size()) {
      sum += gradient(i);
      weighted += gradient(i) * normal(i);
    }
    sum = team.Sum(sum);
    weighted = team.Sum(weighted);
    if (team.rank() == 0 && dbias) dbias[channel] += R(sum);
    if (team.rank() == 0 && dscale) dscale[channel] += R(weighted);

    const double share = weights.statistics == Statistics::kBatch ? 1.0 / count : 0;
    const R gain = weights.scale(channel) * m.inverse_deviation;
    for (int64_t i = team.rank(); i < count; i += team.size()) {
      const R g = gradient(i);
      if (dx.data)
        dx.Put(at(maps.x, i), gain * (g - R(sum * share) - normal(i) * R(weighted * share)));
      if (dresidual.data) dresidual.Put(at(maps.residual, i), g);
    }
  }
};
CREMA_KERNEL(NormalizeBackward);

}  // namespace crema
