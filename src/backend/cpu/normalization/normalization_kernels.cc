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
constexpr int64_t kShortRow = 32;  // Dense rows of up to this many channels get double bands.

struct Strides {
  int64_t x, y, residual;
};

// Calls body(channel, lanes, for_each_row) for each vector of channels in each band of rows, where
// for_each_row(visit) calls visit(row, strides). A band shares the loads of its channels'
// constants, and is short, so that memory is still read nearly in order.
template <class Body>
HWY_INLINE void ForEachBand(Range rows, const ChannelMap& map, const Body& body) {
  const int64_t channels = map.channels;
  int64_t row = rows.begin;
  const auto bands = [&](const Strides strides, auto height) HWY_ATTR {
    for (; row + height.value <= rows.end; row += height.value) {
      ForEachVector(channels, [&](int64_t channel, auto lanes) HWY_ATTR {
        body(channel, lanes, [&](const auto& visit) HWY_ATTR {
          CREMA_UNROLL for (int i = 0; i < height.value; ++i) visit(row + i, strides);
        });
      });
    }
  };
  const Strides given{map.x_stride, map.y_stride, map.residual_stride};
  // With dense operands, one offset serves x, y and the residual, which saves registers.
  if (given.x != channels || given.y != channels || given.residual != channels) {
    bands(given, Constant<kBandRows>());
  } else if (channels <= kShortRow) {
    bands({channels, channels, channels}, Constant<2 * kBandRows>());
  } else {
    bands({channels, channels, channels}, Constant<kBandRows>());
  }
  bands(given, Constant<1>());
}

// Prefetches explicitly, because bands break up the sequential order that hardware looks for.
HWY_INLINE void PrefetchAhead(const float* at, int64_t stride) {
  constexpr int64_t kLeastDistance = 512;
  __builtin_prefetch(at + std::max(kBandRows * stride, kLeastDistance));
}

template <class Lanes>
HWY_INLINE Vector Stream(Lanes lanes, const float* values, int64_t row, int64_t stride,
                         int64_t channel) {
  const float* at = values + row * stride + channel;
  PrefetchAhead(at, stride);
  return lanes.Load(at);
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
        slope(Splat(map.slope)),
        ceiling(Splat(map.ceiling)) {}

  // The mean is subtracted first. If it were folded into the bias, a large mean would swamp the
  // variation in x.
  HWY_INLINE Vector Center(Vector x) const { return hn::Sub(x, mean); }
  HWY_INLINE Vector Apply(Vector centered) const { return hn::MulAdd(centered, gain, bias); }
  // `sign` is the rectifier's input or, equally, its output.
  template <bool kHasCeiling>
  HWY_INLINE Vector Gradient(Vector dy, Vector sign) const {
    auto passes = hn::Gt(sign, Zeros());
    if constexpr (kHasCeiling) passes = hn::And(passes, hn::Lt(sign, ceiling));
    return hn::IfThenElse(passes, dy, hn::Mul(dy, slope));
  }

  Vector mean, gain, bias, slope, ceiling;
};

// Calls body(read), where read(map, centered x, lanes, offset in y) returns g, the gradient before
// the rectifier.
template <class Body>
HWY_INLINE void WithGradient(const RectifiedGradient& gradient, const ChannelMap& all,
                             const Body& body) {
  const float *y = gradient.y, *dy = gradient.dy;
  if (all.slope == 1) {
    body([=](const VectorMap&, Vector, auto lanes, int64_t at)
             HWY_ATTR { return lanes.Load(dy + at); });
  } else if (all.ceiling < INFINITY) {
    body([=](const VectorMap& map, Vector centered, auto lanes, int64_t at) HWY_ATTR {
      return map.Gradient<true>(lanes.Load(dy + at), y ? lanes.Load(y + at) : map.Apply(centered));
    });
  } else if (y) {
    body([=](const VectorMap& map, Vector, auto lanes, int64_t at)
             HWY_ATTR { return map.Gradient<false>(lanes.Load(dy + at), lanes.Load(y + at)); });
  } else {
    body([=](const VectorMap& map, Vector centered, auto lanes, int64_t at)
             HWY_ATTR { return map.Gradient<false>(lanes.Load(dy + at), map.Apply(centered)); });
  }
}

}  // namespace

HWY_FLATTEN void AddDeviations(Range rows, const ChannelMap& channel_map, const float* x,
                               ChannelSums sums) {
  const ChannelMap all = channel_map;
  ForEachBand(rows, all, [&](int64_t channel, auto lanes, const auto& for_each_row) HWY_ATTR {
    const Vector center = Load(all.mean + channel);
    Vector sum = Zeros(), squares = Zeros();
    for_each_row([&](int64_t row, Strides strides) HWY_ATTR {
      const Vector deviation = hn::Sub(Stream(lanes, x, row, strides.x, channel), center);
      sum = hn::Add(sum, deviation);
      squares = hn::MulAdd(deviation, deviation, squares);
    });
    AddTo(sums, channel, sum, squares);
  });
}

HWY_FLATTEN void Normalize(Range rows, const ChannelMap& channel_map, const float* x,
                           const float* residual, float* y) {
  const ChannelMap all = channel_map;
  ForEachBand(rows, all, [&](int64_t c, auto lanes, const auto& for_each_row) HWY_ATTR {
    const VectorMap map(all, c);
    for_each_row([&](int64_t row, Strides strides) HWY_ATTR {
      float* const to = y + row * strides.y + c;
      PrefetchAhead(to, strides.y);
      Vector value = map.Apply(map.Center(Stream(lanes, x, row, strides.x, c)));
      if (residual) value = hn::Add(value, Stream(lanes, residual, row, strides.residual, c));
      lanes.Store(AtMost(Rectify(value, map.slope), map.ceiling), to);
    });
  });
}

HWY_FLATTEN void AddGradients(Range rows, const ChannelMap& channel_map,
                              const RectifiedGradient& gradient, Sink<float> copy,
                              ChannelSums sums) {
  const ChannelMap all = channel_map;
  const float *x = gradient.x, *dy = gradient.dy;
  WithGradient(gradient, all, [&](const auto& read) HWY_ATTR {
    ForEachBand(rows, all, [&](int64_t c, auto lanes, const auto& for_each_row) HWY_ATTR {
      const VectorMap map(all, c);
      Vector sum = Zeros(), weighted = Zeros();
      for_each_row([&](int64_t row, Strides strides) HWY_ATTR {
        const int64_t at = row * strides.y + c;
        PrefetchAhead(dy + at, strides.y);
        const Vector centered = map.Center(Stream(lanes, x, row, strides.x, c));
        const Vector g = read(map, centered, lanes, at);
        sum = hn::Add(sum, g);
        weighted = hn::MulAdd(g, centered, weighted);
        if (copy.data) Put(g, lanes, copy, row * strides.residual + c);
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
  WithGradient(gradient, all, [&](const auto& read) HWY_ATTR {
    ForEachBand(rows, all, [&](int64_t c, auto lanes, const auto& for_each_row) HWY_ATTR {
      const VectorMap map(all, c);
      const Vector offsets = Load(offset + c), tilts = Load(tilt + c);
      for_each_row([&](int64_t row, Strides strides) HWY_ATTR {
        const int64_t at = row * strides.y + c;
        PrefetchAhead(dy + at, strides.y);
        const Vector centered = map.Center(Stream(lanes, x, row, strides.x, c));
        const Vector g = read(map, centered, lanes, at);
        PrefetchAhead(static_cast<float*>(dx.data) + row * strides.x + c, strides.x);
        Put(hn::MulAdd(map.gain, g, hn::MulAdd(tilts, centered, offsets)), lanes, dx,
            row * strides.x + c);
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

void AddDeviations(Range rows, const ChannelMap& map, const float* x, ChannelSums sums) {
  HWY_DYNAMIC_DISPATCH(AddDeviations)(rows, map, x, sums);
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
