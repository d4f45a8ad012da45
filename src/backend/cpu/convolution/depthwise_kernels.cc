#include "backend/cpu/convolution/depthwise_kernels.h"

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/convolution/depthwise_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

// A block of sums is a few pixels by a few adjacent vectors of channels. More pixels would reuse
// each weight more, but with many channels the pixels all fall into one set of the cache.
constexpr int kMostPixels = 3;
constexpr int kMostVectors = 4;

// Calls body(pixels, vectors, source, target, channel, lanes) for each block. `pixels` and
// `vectors` are compile-time constants. `source` and `target` are the offsets of the block's first
// pixel.
template <class Body>
HWY_INLINE void ForEachPixelBlock(const PixelRun& run, const Body& body) {
  const int64_t channels = run.channels;
  for (int64_t pixel = 0; pixel < run.pixels; pixel += kMostPixels) {
    const int64_t source = run.source + pixel * run.source_step;
    const int64_t target = run.target + pixel * run.target_step;
    WithConstant<kMostPixels>(run.pixels - pixel, [&](auto pixels) HWY_ATTR {
      int64_t first = 0;
      for (; first + kMostVectors * kLanes <= channels; first += kMostVectors * kLanes) {
        body(pixels, Constant<kMostVectors>(), source, target, first, AllLanes{});
      }
      ForEachVector(channels - first, [&](int64_t channel, auto lanes) HWY_ATTR {
        body(pixels, Constant<1>(), source, target, first + channel, lanes);
      });
    });
  }
}

template <int kPixels, int kVectors, class Lanes>
HWY_NOINLINE HWY_FLATTEN void ApplyToBlock(const PixelRun& run, const float* source,
                                           const float* weights, int64_t weight_stride,
                                           const Epilogue& epilogue, int64_t target,
                                           int64_t channel, Lanes lanes, float* result) {
  const int64_t source_step = run.source_step, target_step = run.target_step;
  Vector sums[kVectors][kPixels];
  CREMA_UNROLL for (auto& line : sums) { CREMA_UNROLL for (Vector& sum : line) sum = Zeros(); }
  run.ahead->Advance();
  for (const PixelRun::Tap& tap : run.taps) {
    const float *from = source + tap.source, *factors = weights + tap.index * weight_stride;
    CREMA_UNROLL for (int j = 0; j < kVectors; ++j) {
      const Vector weight = Load(factors + j * kLanes);
      CREMA_UNROLL for (int i = 0; i < kPixels; ++i) {
        sums[j][i] =
            hn::MulAdd(weight, lanes.Load(from + i * source_step + j * kLanes), sums[j][i]);
      }
    }
  }
  const Epilogue local = epilogue;  // No store can alias a copy, so its fields are loaded once.
  CREMA_UNROLL for (int j = 0; j < kVectors; ++j) {
    Finish(sums[j], local, channel + j * kLanes, lanes, result,
           [&](int i) { return target + i * target_step; });
  }
}

template <int kPixels, int kVectors, class Lanes>
HWY_NOINLINE HWY_FLATTEN void AddBlockGradient(const PixelRun& run, const float* x, const float* dy,
                                               Lanes lanes, float* dw, int64_t weight_stride) {
  const int64_t source_step = run.source_step;
  Vector gradients[kVectors][kPixels];
  CREMA_UNROLL for (int i = 0; i < kPixels; ++i) {
    CREMA_UNROLL for (int j = 0; j < kVectors; ++j) {
      gradients[j][i] = lanes.Load(dy + i * run.target_step + j * kLanes);
    }
  }
  run.ahead->Advance();
  for (const PixelRun::Tap& tap : run.taps) {
    const float* from = x + tap.source;
    float* sums = dw + tap.index * weight_stride;
    CREMA_UNROLL for (int j = 0; j < kVectors; ++j) {
      Vector sum = Load(sums + j * kLanes);
      CREMA_UNROLL for (int i = 0; i < kPixels; ++i) {
        sum = hn::MulAdd(gradients[j][i], lanes.Load(from + i * source_step + j * kLanes), sum);
      }
      Store(sum, sums + j * kLanes);
    }
  }
}

}  // namespace

void ApplyDepthwise(const PixelRun& run, const float* source, const float* weights,
                    int64_t weight_stride, const Epilogue& epilogue, float* target) {
  ForEachPixelBlock(run, [&](auto pixels, auto vectors, int64_t from, int64_t to, int64_t channel,
                             auto lanes) HWY_ATTR {
    ApplyToBlock<pixels, vectors>(run, source + from + channel, weights + channel, weight_stride,
                                  epilogue, to, channel, lanes, target);
  });
}

void AddDepthwiseGradient(const PixelRun& run, const float* x, const float* dy, float* dw,
                          int64_t weight_stride) {
  ForEachPixelBlock(run, [&](auto pixels, auto vectors, int64_t from, int64_t to, int64_t channel,
                             auto lanes) HWY_ATTR {
    AddBlockGradient<pixels, vectors>(run, x + from + channel, dy + to + channel, lanes,
                                      dw + channel, weight_stride);
  });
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
