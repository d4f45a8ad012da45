#include "backend/cpu/normalization/normalization_kernels.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/normalization/normalization_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBandRows = 4;

// Calls body(channel, lanes, for_each_row) for each vector of channels in each band of rows, where
// for_each_row(visit) calls visit(offset). A band shares the loads of its channels' constants, and
// is short, so that memory is still read nearly in order.
template <class Body>
HWY_INLINE void ForEachBand(Range rows, int64_t channels, const Body& body) {
  const auto band = [&](int64_t row, auto height) HWY_ATTR {
    ForEachVector(channels, [&](int64_t channel, auto lanes) HWY_ATTR {
      body(channel, lanes, [&](const auto& visit) HWY_ATTR {
        CREMA_UNROLL for (int i = 0; i < height.value; ++i) visit((row + i) * channels + channel);
      });
    });
  };
  int64_t row = rows.begin;
  for (; row + kBandRows <= rows.end; row += kBandRows) {
    band(row, Constant<kBandRows>());
  }
  for (; row < rows.end; ++row) band(row, Constant<1>());
}

// Bands break up the order that hardware prefetchers look for.
HWY_INLINE void PrefetchAhead(const float* at, int64_t channels) {
  constexpr int64_t kLeastDistance = 512;
  __builtin_prefetch(at + std::max(kBandRows * channels, kLeastDistance));
}

HWY_INLINE void AddTo(ChannelSums sums, int64_t channel, Vector first, Vector second) {
  Store(hn::Add(Load(sums.first + channel), first), sums.first + channel);
  Store(hn::Add(Load(sums.second + channel), second), sums.second + channel);
}

template <class Lanes>
HWY_INLINE void Put(Vector value, Lanes lanes, Sink<float> sink, int64_t at) {
  lanes.Store(sink.accumulate ? hn::Add(value, lanes.Load(sink.data + at)) : value, sink.data + at);
}

// A ChannelMap for one vector of channels.
struct VectorMap {
  HWY_INLINE VectorMap(const ChannelMap& map, int64_t channel)
      : mean(Load(map.mean + channel)),
        gain(Load(map.gain + channel)),
        bias(Load(map.bias + channel)),
        slope(Splat(map.slope)) {}

  // The mean is taken off first: folded into the bias, a large one would swamp the spread.
  HWY_INLINE Vector Center(Vector x) const { return hn::Sub(x, mean); }
  HWY_INLINE Vector Apply(Vector centered) const { return hn::MulAdd(centered, gain, bias); }

  Vector mean, gain, bias, slope;
};

// Calls body(read), where read(map, centered x, lanes, offset) gives g.
template <class Body>
HWY_INLINE void WithGradient(const RectifiedGradient& gradient, float slope, const Body& body) {
  const float *y = gradient.y, *dy = gradient.dy;
  if (slope == 1) {
    body([=](const VectorMap&, Vector, auto lanes, int64_t at)
             HWY_ATTR { return lanes.Load(dy + at); });
  } else if (y) {
    body([=](const VectorMap& map, Vector, auto lanes, int64_t at) HWY_ATTR {
      return RectifyGradient(lanes.Load(dy + at), lanes.Load(y + at), map.slope);
    });
  } else {
    body([=](const VectorMap& map, Vector centered, auto lanes, int64_t at) HWY_ATTR {
      return RectifyGradient(lanes.Load(dy + at), map.Apply(centered), map.slope);
    });
  }
}

}  // namespace

HWY_FLATTEN void AddDeviations(Range rows, int64_t channels, const float* x, const float* pivot,
                               ChannelSums sums) {
  ForEachBand(rows, channels, [&](int64_t channel, auto lanes, const auto& for_each_row) HWY_ATTR {
    const Vector center = Load(pivot + channel);
    Vector sum = Zeros(), squares = Zeros();
    for_each_row([&](int64_t at) HWY_ATTR {
      PrefetchAhead(x + at, channels);
      const Vector deviation = hn::Sub(lanes.Load(x + at), center);
      sum = hn::Add(sum, deviation);
      squares = hn::MulAdd(deviation, deviation, squares);
    });
    AddTo(sums, channel, sum, squares);
  });
}

HWY_FLATTEN void Normalize(Range rows, const ChannelMap& channel_map, const float* x,
                           const float* residual, float* y) {
  const ChannelMap all = channel_map;
  ForEachBand(rows, all.channels, [&](int64_t c, auto lanes, const auto& for_each_row) HWY_ATTR {
    const VectorMap map(all, c);
    for_each_row([&](int64_t at) HWY_ATTR {
      PrefetchAhead(x + at, all.channels);
      PrefetchAhead(y + at, all.channels);
      if (residual) PrefetchAhead(residual + at, all.channels);
      Vector value = map.Apply(map.Center(lanes.Load(x + at)));
      if (residual) value = hn::Add(value, lanes.Load(residual + at));
      lanes.Store(Rectify(value, map.slope), y + at);
    });
  });
}

HWY_FLATTEN void AddGradients(Range rows, const ChannelMap& channel_map,
                              const RectifiedGradient& gradient, Sink<float> copy,
                              ChannelSums sums) {
  const ChannelMap all = channel_map;
  const float *x = gradient.x, *dy = gradient.dy;
  WithGradient(gradient, all.slope, [&](const auto& read) HWY_ATTR {
    ForEachBand(rows, all.channels, [&](int64_t c, auto lanes, const auto& for_each_row) HWY_ATTR {
      const VectorMap map(all, c);
      Vector sum = Zeros(), weighted = Zeros();
      for_each_row([&](int64_t at) HWY_ATTR {
        PrefetchAhead(x + at, all.channels);
        PrefetchAhead(dy + at, all.channels);
        const Vector centered = map.Center(lanes.Load(x + at));
        const Vector g = read(map, centered, lanes, at);
        sum = hn::Add(sum, g);
        weighted = hn::MulAdd(g, centered, weighted);
        if (copy.data) Put(g, lanes, copy, at);
      });
      AddTo(sums, c, sum, weighted);
    });
  });
}

HWY_FLATTEN void Denormalize(Range rows, const ChannelMap& channel_map,
                             const RectifiedGradient& gradient, const float* offset,
                             const float* tilt, Sink<float> dx) {
  const ChannelMap all = channel_map;
  const float *x = gradient.x, *dy = gradient.dy;
  WithGradient(gradient, all.slope, [&](const auto& read) HWY_ATTR {
    ForEachBand(rows, all.channels, [&](int64_t c, auto lanes, const auto& for_each_row) HWY_ATTR {
      const VectorMap map(all, c);
      const Vector offsets = Load(offset + c), tilts = Load(tilt + c);
      for_each_row([&](int64_t at) HWY_ATTR {
        PrefetchAhead(x + at, all.channels);
        PrefetchAhead(dy + at, all.channels);
        const Vector centered = map.Center(lanes.Load(x + at));
        const Vector g = read(map, centered, lanes, at);
        Put(hn::MulAdd(map.gain, g, hn::MulAdd(tilts, centered, offsets)), lanes, dx, at);
      });
    });
  });
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(AddDeviations);
HWY_EXPORT(Normalize);
HWY_EXPORT(AddGradients);
HWY_EXPORT(Denormalize);

void AddDeviations(Range rows, int64_t channels, const float* x, const float* pivot,
                   ChannelSums sums) {
  HWY_DYNAMIC_DISPATCH(AddDeviations)(rows, channels, x, pivot, sums);
}
void Normalize(Range rows, const ChannelMap& map, const float* x, const float* residual, float* y) {
  HWY_DYNAMIC_DISPATCH(Normalize)(rows, map, x, residual, y);
}
void AddGradients(Range rows, const ChannelMap& map, const RectifiedGradient& gradient,
                  Sink<float> copy, ChannelSums sums) {
  HWY_DYNAMIC_DISPATCH(AddGradients)(rows, map, gradient, copy, sums);
}
void Denormalize(Range rows, const ChannelMap& map, const RectifiedGradient& gradient,
                 const float* offset, const float* tilt, Sink<float> dx) {
  HWY_DYNAMIC_DISPATCH(Denormalize)(rows, map, gradient, offset, tilt, dx);
}

}  // namespace crema::cpu
#endif
