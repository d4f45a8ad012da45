#include "backend/cpu/convolution/depthwise_kernels.h"

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/convolution/depthwise_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

// Enough independent sums to hide the latency of a multiply-add.
constexpr int kMostPixels = 6, kMostTaps = 9;

template <int kPixels>
HWY_INLINE void ApplyToPixels(const PixelRun& run, const float* source, const float* weights,
                              int64_t weight_stride, const Epilogue& epilogue, float* target) {
  const int64_t source_step = run.source_step, target_step = run.target_step;
  const std::span taps = run.taps;
  ForEachVector(run.channels, [&](int64_t channel, auto lanes) HWY_ATTR {
    Vector sums[kPixels];
    CREMA_UNROLL for (Vector& sum : sums) sum = Zeros();
    for (const PixelRun::Tap& tap : taps) {
      const Vector weight = Load(weights + tap.index * weight_stride + channel);
      const float* from = source + tap.source + channel;
      CREMA_UNROLL for (int i = 0; i < kPixels; ++i) {
        sums[i] = hn::MulAdd(weight, lanes.Load(from + i * source_step), sums[i]);
      }
    }
    Finish(sums, epilogue, channel, lanes, target, [&](int i) { return i * target_step; });
  });
}

template <int kTaps>
HWY_INLINE void AddTapGradients(const PixelRun& run, const PixelRun::Tap* taps, int64_t pixels,
                                const float* x, const float* dy, float* dw, int64_t weight_stride) {
  ForEachVector(run.channels, [&](int64_t channel, auto lanes) HWY_ATTR {
    Vector sums[kTaps];
    CREMA_UNROLL for (Vector& sum : sums) sum = Zeros();
    for (int64_t i = 0; i < pixels; ++i) {
      const Vector gradient = lanes.Load(dy + i * run.target_step + channel);
      const float* from = x + i * run.source_step + channel;
      CREMA_UNROLL for (int t = 0; t < kTaps; ++t) {
        sums[t] = hn::MulAdd(gradient, lanes.Load(from + taps[t].source), sums[t]);
      }
    }
    CREMA_UNROLL for (int t = 0; t < kTaps; ++t) {
      float* total = dw + taps[t].index * weight_stride + channel;
      Store(hn::Add(Load(total), sums[t]), total);
    }
  });
}

}  // namespace

HWY_FLATTEN void ApplyDepthwise(const PixelRun& run, const float* source, const float* weights,
                                int64_t weight_stride, const Epilogue& epilogue, float* target) {
  for (int64_t pixel = 0; pixel < run.pixels; pixel += kMostPixels) {
    const int64_t offset = run.target + pixel * run.target_step;
    WithConstant<kMostPixels>(run.pixels - pixel, [&](auto pixels) HWY_ATTR {
      ApplyToPixels<pixels>(run, source + run.source + pixel * run.source_step, weights,
                            weight_stride, epilogue.From(offset, 0), target + offset);
    });
  }
}

HWY_FLATTEN void AddDepthwiseGradient(const PixelRun& run, const float* x, const float* dy,
                                      float* dw, int64_t weight_stride) {
  constexpr int64_t kPixels = 16;  // Few enough to stay in the cache until their last channel.
  for (int64_t pixel = 0; pixel < run.pixels; pixel += kPixels) {
    for (int64_t tap = 0; tap < std::ssize(run.taps); tap += kMostTaps) {
      WithConstant<kMostTaps>(std::ssize(run.taps) - tap, [&](auto taps) HWY_ATTR {
        AddTapGradients<taps>(run, &run.taps[tap], std::min(kPixels, run.pixels - pixel),
                              x + run.source + pixel * run.source_step,
                              dy + run.target + pixel * run.target_step, dw, weight_stride);
      });
    }
  }
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(ApplyDepthwise);
HWY_EXPORT(AddDepthwiseGradient);

void ApplyDepthwise(const PixelRun& run, const float* source, const float* weights,
                    int64_t weight_stride, const Epilogue& epilogue, float* target) {
  HWY_DYNAMIC_DISPATCH(ApplyDepthwise)(run, source, weights, weight_stride, epilogue, target);
}
void AddDepthwiseGradient(const PixelRun& run, const float* x, const float* dy, float* dw,
                          int64_t weight_stride) {
  HWY_DYNAMIC_DISPATCH(AddDepthwiseGradient)(run, x, dy, dw, weight_stride);
}

}  // namespace crema::cpu
#endif
