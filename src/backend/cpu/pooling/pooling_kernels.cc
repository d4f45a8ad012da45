#include "backend/cpu/pooling/pooling_kernels.h"

#include <algorithm>
#include <cfloat>

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/pooling/pooling_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

using Indices = hn::RebindToSigned<Floats>;
using Winners = hn::Rebind<Winner, Floats>;

// Several pixels are pooled at once, which amortizes the loop over the taps.
constexpr int kPixels = 4;

// Calls body(pixels, source, target, lanes) for each vector of channels of each group of pixels.
// `pixels` is a compile-time constant. `source` and `target` are offsets in the group's first
// pixel.
template <class Body>
HWY_INLINE void ForEachGroup(const PixelRun& run, const Body& body) {
  const auto visit = [&](int64_t pixel, auto pixels) HWY_ATTR {
    const int64_t source = run.source + pixel * run.source_step;
    const int64_t target = run.target + pixel * run.target_step;
    ForEachVector(run.channels, [&](int64_t channel, auto lanes) HWY_ATTR {
      run.ahead->Advance();
      body(pixels, source + channel, target + channel, lanes);
    });
  };
  int64_t pixel = 0;
  for (; pixel + kPixels <= run.pixels; pixel += kPixels) {
    visit(pixel, Constant<kPixels>());
  }
  for (; pixel < run.pixels; ++pixel) visit(pixel, Constant<1>());
}

HWY_INLINE void StoreWinners(hn::Vec<Indices> taps, AllLanes, Winner* to) {
  hn::StoreU(hn::DemoteTo(Winners(), taps), Winners(), to);
}
HWY_INLINE void StoreWinners(hn::Vec<Indices> taps, FirstLanes lanes, Winner* to) {
  Winner all[kLanes];
  StoreWinners(taps, AllLanes{}, all);
  CREMA_UNROLL for (int i = 0; i < kLanes - 1; ++i) {
    if (i < lanes.count) to[i] = all[i];
  }
}

// target (+)= Σ term(tap, source offset, lanes), over the run's taps.
template <class Term>
HWY_INLINE void SumTerms(const PixelRun run, Sink<float> sink, const Term& term) {
  const Epilogue epilogue{.addend = sink.accumulate ? sink.data : nullptr};
  ForEachGroup(run, [&](auto pixels, int64_t source, int64_t target, auto lanes) HWY_ATTR {
    Vector sums[pixels.value];
    CREMA_UNROLL for (Vector& sum : sums) sum = Zeros();
    for (const PixelRun::Tap& tap : run.taps) {
      CREMA_UNROLL for (int i = 0; i < pixels.value; ++i) {
        sums[i] = hn::Add(sums[i], term(tap, source + tap.source + i * run.source_step, lanes));
      }
    }
    Finish(sums, epilogue, target, lanes, sink.data, [&](int i) { return i * run.target_step; });
  });
}

template <bool kKeepsWinners>
HWY_INLINE void FindMaxima(const PixelRun run, const float* x, float* y, Winner* winners) {
  ForEachGroup(run, [&](auto pixels, int64_t source, int64_t target, auto lanes) HWY_ATTR {
    Vector best[pixels.value];
    hn::Vec<Indices> winner[pixels.value];
    CREMA_UNROLL for (int i = 0; i < pixels.value; ++i) {
      best[i] = Splat(-FLT_MAX);
      winner[i] = hn::Set(Indices(), -1);
    }
    for (const PixelRun::Tap& tap : run.taps) {
      const auto index = hn::Set(Indices(), static_cast<int32_t>(tap.index));
      CREMA_UNROLL for (int i = 0; i < pixels.value; ++i) {
        const Vector value = lanes.Load(x + source + tap.source + i * run.source_step);
        const auto wins = hn::Gt(value, best[i]);
        best[i] = hn::Max(value, best[i]);
        winner[i] = hn::IfThenElse(hn::RebindMask(Indices(), wins), index, winner[i]);
      }
    }
    CREMA_UNROLL for (int i = 0; i < pixels.value; ++i) {
      lanes.Store(best[i], y + target + i * run.target_step);
      if (kKeepsWinners) StoreWinners(winner[i], lanes, winners + target + i * run.target_step);
    }
  });
}

}  // namespace

HWY_FLATTEN void PoolMaxima(const PixelRun& run, const float* x, float* y, Winner* winners) {
  winners ? FindMaxima<true>(run, x, y, winners) : FindMaxima<false>(run, x, y, nullptr);
}

HWY_FLATTEN void UnpoolMaxima(const PixelRun& run, const float* dy, const Winner* winners,
                              Sink<float> dx) {
  SumTerms(run, dx, [&](const PixelRun::Tap& tap, int64_t source, auto lanes) HWY_ATTR {
    const auto winner = hn::PromoteTo(Indices(), hn::LoadU(Winners(), winners + source));
    const auto won = hn::Eq(winner, hn::Set(Indices(), static_cast<int32_t>(tap.index)));
    return hn::IfThenElseZero(hn::RebindMask(Floats(), won), lanes.Load(dy + source));
  });
}

HWY_FLATTEN void PoolSums(const PixelRun& run, const float* source, Sink<float> target) {
  SumTerms(run, target, [&](const PixelRun::Tap&, int64_t offset, auto lanes) HWY_ATTR {
    return lanes.Load(source + offset);
  });
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(PoolMaxima);
HWY_EXPORT(UnpoolMaxima);
HWY_EXPORT(PoolSums);

void PoolMaxima(const PixelRun& run, const float* x, float* y, Winner* winners) {
  HWY_DYNAMIC_DISPATCH(PoolMaxima)(run, x, y, winners);
}
void UnpoolMaxima(const PixelRun& run, const float* dy, const Winner* winners, Sink<float> dx) {
  HWY_DYNAMIC_DISPATCH(UnpoolMaxima)(run, dy, winners, dx);
}
void PoolSums(const PixelRun& run, const float* source, Sink<float> target) {
  HWY_DYNAMIC_DISPATCH(PoolSums)(run, source, target);
}

}  // namespace crema::cpu
#endif
