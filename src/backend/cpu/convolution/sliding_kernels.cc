// Step g reads `stride` columns of the padded input, starting at g·stride. Column s of those
// contributes to target g - j through tap j·stride + s, so kOpen targets are partly summed at any
// time.
#include "backend/cpu/convolution/sliding_kernels.h"

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/convolution/sliding_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

template <int kKernel, int kStride>
struct Slide {
  static constexpr int kOpen = (kKernel + kStride - 1) / kStride;

  // Calls meet(x, j, tap) for each value that the step reads, and each target that it reaches.
  template <class Lanes, class Meet>
  static HWY_INLINE void Step(const SlidingRow& row, int64_t step, int64_t channel, Lanes lanes,
                              const Meet& meet) {
    CREMA_UNROLL for (int s = 0; s < kStride; ++s) {
      const int64_t column = step * kStride + s - row.pad;
      if (HWY_UNLIKELY(column < 0 || column >= row.sources)) continue;
      CREMA_UNROLL for (int r = 0; r < kKernel; ++r) {
        const Vector x = lanes.Load(row.rows[r] + column * row.source_stride + channel);
        CREMA_UNROLL for (int j = 0; j < kOpen; ++j) {
          if (j * kStride + s < kKernel) meet(x, j, r * kKernel + j * kStride + s);
        }
      }
    }
  }

  static HWY_INLINE void Shift(Vector (&open)[kOpen], Vector first) {
    CREMA_UNROLL for (int j = kOpen - 1; j > 0; --j) open[j] = open[j - 1];
    open[0] = first;
  }

  // kOnlyRectifies is the usual case of no addend and no clamp, which stores with no branch.
  template <bool kOnlyRectifies>
  static HWY_NOINLINE HWY_FLATTEN void Filter(SlidingRow row, const float* weights,
                                              int64_t tap_stride, const Epilogue epilogue,
                                              float* target) {
    const Epilogue rest{
        .addend = epilogue.addend, .slopes = epilogue.slopes, .rectifier = epilogue.rectifier};
    ForEachVector(row.channels, [&](int64_t channel, auto lanes) HWY_ATTR {
      const Vector scale = epilogue.scale ? lanes.Load(epilogue.scale + channel) : Splat(1);
      const Vector bias = epilogue.bias ? lanes.Load(epilogue.bias + channel) : Zeros();
      const Vector slope =
          rest.slopes ? lanes.Load(rest.slopes + channel) : Splat(rest.rectifier.slope);
      Vector taps[kKernel * kKernel], sums[kOpen];
      CREMA_UNROLL for (int t = 0; t < kKernel * kKernel; ++t) taps[t] =
          hn::Mul(Load(weights + t * tap_stride + channel), scale);
      CREMA_UNROLL for (Vector& sum : sums) sum = bias;
      for (int64_t done = 1 - kOpen; done < row.targets; ++done) {
        Step(row, done + kOpen - 1, channel, lanes, [&](Vector x, int j, int tap) HWY_ATTR {
          sums[j] = hn::MulAdd(taps[tap], x, sums[j]);
        });
        if (done >= 0) {
          row.ahead.Advance();
          Vector finished[1] = {sums[kOpen - 1]};
          const int64_t at = done * row.target_stride;
          if constexpr (kOnlyRectifies) {
            lanes.Store(Rectify(finished[0], slope), target + at + channel);
          } else {
            Finish(finished, rest, channel, lanes, target, [&](int) { return at; });
          }
        }
        Shift(sums, bias);
      }
    });
  }

  static HWY_NOINLINE HWY_FLATTEN void Gradient(SlidingRow row, const float* dy, float* dw,
                                                int64_t tap_stride) {
    ForEachVector(row.channels, [&](int64_t channel, auto lanes) HWY_ATTR {
      Vector sums[kKernel * kKernel], gradients[kOpen];
      CREMA_UNROLL for (int t = 0; t < kKernel * kKernel; ++t) sums[t] =
          Load(dw + t * tap_stride + channel);
      CREMA_UNROLL for (Vector& gradient : gradients) gradient = Zeros();
      for (int64_t step = 0; step < row.targets + kOpen - 1; ++step) {
        row.ahead.Advance();
        Shift(gradients,
              step < row.targets ? lanes.Load(dy + step * row.target_stride + channel) : Zeros());
        Step(row, step, channel, lanes, [&](Vector x, int j, int tap) HWY_ATTR {
          sums[tap] = hn::MulAdd(gradients[j], x, sums[tap]);
        });
      }
      CREMA_UNROLL for (int t = 0; t < kKernel * kKernel; ++t)
          Store(sums[t], dw + t * tap_stride + channel);
    });
  }
};

template <class Body>
HWY_INLINE void WithSlide(const SlidingRow& row, const Body& body) {
  WithConstant<2>(row.stride, [&](auto stride) HWY_ATTR {
    row.kernel == 3 ? body(Slide<3, stride>()) : body(Slide<5, stride>());
  });
}

}  // namespace

void SlideFilter(const SlidingRow& row, const float* weights, int64_t tap_stride,
                 const Epilogue& epilogue, float* target) {
  WithSlide(row, [&](auto slide) HWY_ATTR {
    epilogue.addend || epilogue.rectifier.clamps()
        ? slide.template Filter<false>(row, weights, tap_stride, epilogue, target)
        : slide.template Filter<true>(row, weights, tap_stride, epilogue, target);
  });
}

void SlideFilterGradient(const SlidingRow& row, const float* dy, float* dw, int64_t tap_stride) {
  WithSlide(row, [&](auto slide) HWY_ATTR { slide.Gradient(row, dy, dw, tap_stride); });
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(SlideFilter);
HWY_EXPORT(SlideFilterGradient);

void SlideFilter(const SlidingRow& row, const float* weights, int64_t tap_stride,
                 const Epilogue& epilogue, float* target) {
  HWY_DYNAMIC_DISPATCH(SlideFilter)(row, weights, tap_stride, epilogue, target);
}
void SlideFilterGradient(const SlidingRow& row, const float* dy, float* dw, int64_t tap_stride) {
  HWY_DYNAMIC_DISPATCH(SlideFilterGradient)(row, dy, dw, tap_stride);
}

}  // namespace crema::cpu
#endif
