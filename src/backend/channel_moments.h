// The arithmetic on one channel's statistics that every normalization shares.
#pragma once

#include <cmath>

#include "backend/normalization.h"
#include "core/host_device.h"

namespace crema {

// x̂ = (x - mean)·inverse_deviation
template <class R>
struct ChannelMoments {
  R mean = 0;
  R inverse_deviation = 1;
};

// A typed view of NormalizationWeights, together with the settings that kernels need to use them.
template <class R>
struct ChannelWeights {
  R* mean_sum;
  R* variance_sum;
  R* correction;
  const R* scales;
  const R* biases;
  Statistics statistics;
  float eps, decay;

  static ChannelWeights Of(const NormalizationSpec& spec, const NormalizationWeights& weights) {
    return {static_cast<R*>(weights.mean_sum),
            static_cast<R*>(weights.variance_sum),
            static_cast<R*>(weights.correction),
            static_cast<const R*>(weights.scale),
            static_cast<const R*>(weights.bias),
            spec.statistics,
            spec.eps,
            spec.decay};
  }

  CREMA_HOST_DEVICE R scale(int64_t channel) const { return scales ? scales[channel] : R(1); }
  CREMA_HOST_DEVICE R bias(int64_t channel) const { return biases ? biases[channel] : R(0); }

  // Returns the moments of the running sums, or those of the identity for Statistics::kNone.
  CREMA_HOST_DEVICE ChannelMoments<R> Stored(int64_t channel) const {
    if (statistics == Statistics::kNone) return {};
    const R factor = *correction == 0 ? R(0) : 1 / *correction;
    return {mean_sum[channel] * factor, 1 / std::sqrt(variance_sum[channel] * factor + R(eps))};
  }

  // Adds the statistics of a batch of `count` values to the running sums, and returns the batch's
  // moments. Call it exactly once for each channel.
  CREMA_HOST_DEVICE ChannelMoments<R> Observe(int64_t channel, R mean, R variance,
                                              int64_t count) const {
    const R unbiased = count > 1 ? variance * R(count) / R(count - 1) : variance;
    mean_sum[channel] = R(decay) * mean_sum[channel] + mean;
    variance_sum[channel] = R(decay) * variance_sum[channel] + unbiased;
    if (channel == 0) *correction = R(decay) * *correction + 1;
    return {mean, 1 / std::sqrt(variance + R(eps))};
  }
};

}  // namespace crema
