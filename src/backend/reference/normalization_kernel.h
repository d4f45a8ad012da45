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

template <class T>
struct NormalizeForward {
  using R = Real<T>;
  FeatureMaps maps;
  ChannelWeights<R> weights;
  const ChannelMoments<R>* moments;
  const T* x;
  const T* residual;
  float slope;
  T* y;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t c = maps.Locate(index).channel;
    const R normal = (x[index] - moments[c].mean) * moments[c].inverse_deviation;
    const R sum = weights.scale(c) * normal + weights.bias(c) + (residual ? R(residual[index]) : 0);
    y[index] = T(Rectify(sum, slope));
  }
};
CREMA_KERNEL(NormalizeForward);

// With g the gradient before the rectifier:
//   dbias = Σg,  dscale = Σg·x̂,  dx = scale·inverse_deviation·(g - mean(g) - x̂·mean(g·x̂)),
// where the two means come from the batch's statistics, and vanish with any others.
template <class T>
struct NormalizeBackward {
  using R = Real<T>;
  FeatureMaps maps;
  ChannelWeights<R> weights;
  const ChannelMoments<R>* moments;
  const T *x, *y, *dy;
  float slope;
  Sink<T> dx, dresidual;
  R *dscale, *dbias;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t channel, const Team& team) const {
    const ChannelMoments<R> m = moments[channel];
    const auto normal = [&](int64_t at) { return (x[at] - m.mean) * m.inverse_deviation; };
    const auto gradient = [&](int64_t at) {
      const R sign = y ? R(y[at]) : weights.scale(channel) * normal(at) + weights.bias(channel);
      return RectifyGradient<R>(dy[at], sign, slope);
    };
    const int64_t count = maps.batch * maps.positions;
    double sum = 0, weighted = 0;
    for (int64_t i = team.rank(); i < count; i += team.size()) {
      const int64_t at = maps.OffsetInChannel(channel, i);
      sum += gradient(at);
      weighted += gradient(at) * normal(at);
    }
    sum = team.Sum(sum);
    weighted = team.Sum(weighted);
    if (team.rank() == 0 && dbias) dbias[channel] += R(sum);
    if (team.rank() == 0 && dscale) dscale[channel] += R(weighted);

    const double share = weights.statistics == Statistics::kBatch ? 1.0 / count : 0;
    const R gain = weights.scale(channel) * m.inverse_deviation;
    for (int64_t i = team.rank(); i < count; i += team.size()) {
      const int64_t at = maps.OffsetInChannel(channel, i);
      const R g = gradient(at);
      if (dx.data) dx.Put(at, gain * (g - R(sum * share) - normal(at) * R(weighted * share)));
      if (dresidual.data) dresidual.Put(at, g);
    }
  }
};
CREMA_KERNEL(NormalizeBackward);

}  // namespace crema
