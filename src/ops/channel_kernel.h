// Kernels that broadcast a per-channel array over a tensor, or reduce a tensor to one. See
// channels.h.
#pragma once

#include "backend/kernel.h"
#include "ops/arithmetic_kernel.h"

namespace crema {

// Describes how a per-channel array lines up with a tensor. A group is the images that share one
// set of the array's values.
struct Channels {
  FeatureMaps maps;
  bool per_image = false;  // Whether each image has its own values in the array.

  CREMA_HOST_DEVICE int64_t groups() const { return per_image ? maps.batch : 1; }
  CREMA_HOST_DEVICE int64_t count() const { return groups() * maps.channels; }
  // How many of the tensor's values correspond to each value of the array.
  CREMA_HOST_DEVICE int64_t repeats() const {
    return (per_image ? 1 : maps.batch) * maps.positions;
  }
  // Whether neighbours in memory are in different channels.
  CREMA_HOST_DEVICE bool interleaved() const {
    return maps.channels > 1 && (maps.layout == Layout::kChannelsLast || maps.positions == 1);
  }
};

// out = function(the channel's value, a), or function(the channel's value, a, b).
template <class Function, class T>
struct ChannelMap {
  Function function;
  Channels channels;
  Runs runs;
  const Real<T>* values;
  const T *a, *b;
  Sink<T> out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    const int64_t row = runs.Row(run), first = row * runs.row_length;
    if (channels.interleaved()) {
      const Real<T>* own = values;
      if (channels.per_image) own += row / channels.maps.positions * runs.row_length;
      ForOwn(team, runs.Begin(run), runs.End(run), [&](int64_t c) { Put(first + c, own[c]); });
    } else {
      const Real<T> value = values[row % channels.count()];
      ForOwn(team, runs.Begin(run), runs.End(run), [&](int64_t i) { Put(first + i, value); });
    }
  }

  CREMA_HOST_DEVICE void Put(int64_t i, Real<T> value) const {
    using R = Real<T>;
    if constexpr (std::is_invocable_v<Function, R, R>) {
      out.Put(i, function(value, R(a[i])));
    } else {
      out.Put(i, function(value, R(a[i]), R(b[i])));
    }
  }
};

// The first step of a reduction: Σ function(a, b) over up to kPart values of one channel. `sums`
// has the shape (groups, parts, channels).
template <class Function, class T>
struct PartialChannelSums {
  static constexpr int64_t kPart = 128;
  Function function;
  Channels channels;
  int64_t parts;
  const T *a, *b;
  Real<T>* sums;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t channel = index % channels.maps.channels, part = index / channels.maps.channels;
    const int64_t repeats = channels.repeats(), begin = part % parts * kPart;
    const int64_t end = begin + kPart < repeats ? begin + kPart : repeats;
    Real<T> sum = 0;
    for (int64_t k = begin; k < end; ++k) {
      const int64_t i = channels.maps.OffsetInChannel(channel, part / parts * repeats + k);
      sum += function(Real<T>(a[i]), Real<T>(b[i]));
    }
    sums[index] = sum;
  }
};

// The second step of a reduction, which adds up each channel's partial sums.
template <class T>
struct TotalChannelSums {
  int64_t channels, parts;
  const T* partial;
  Sink<T> totals;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const T* first = partial + row / channels * parts * channels + row % channels;
    double sum = 0;
    ForOwn(team, 0, parts, [&](int64_t part) { sum += first[part * channels]; });
    sum = team.Sum(sum);
    if (team.rank() == 0) totals.Put(row, T(sum));
  }
};
CREMA_REAL_KERNEL(TotalChannelSums);

template <class Function>
struct ByChannel {
  template <class T>
  using Map = ChannelMap<Function, T>;
  template <class T>
  using Sums = PartialChannelSums<Function, T>;
};

struct First {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T a, T /*b*/) const {
    return a;
  }
};

CREMA_KERNEL(ByChannel<Sum>::Map);
CREMA_KERNEL(ByChannel<Product>::Map);
CREMA_KERNEL(ByChannel<First>::Sums);
CREMA_KERNEL(ByChannel<Product>::Sums);

}  // namespace crema
