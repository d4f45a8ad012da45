#include "backend/cpu/pointwise/pointwise_kernels.h"

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/pointwise/pointwise_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {

// A band of pixels shares the loads of its channels' constants.
HWY_FLATTEN void MapPixels(const PixelBlock& block) {
  constexpr int kBand = 4;
  const PixelBlock b = block;  // No store can alias a copy, so its fields are loaded once.
  const Epilogue& e = b.epilogue;
  const auto band = [&](int64_t first, auto height) HWY_ATTR {
    ForEachVector(b.channels, [&](int64_t c, auto lanes) HWY_ATTR {
      Vector scale = e.scale ? lanes.Load(e.scale + c) : Splat(1);
      Vector bias = e.bias ? lanes.Load(e.bias + c) : Zeros();
      if (b.gate) {
        scale = hn::Mul(scale, lanes.Load(b.gate + c));
        bias = hn::Mul(bias, lanes.Load(b.gate + c));
      }
      Vector values[height.value];
      CREMA_UNROLL for (int i = 0; i < height.value; ++i) {
        const float* x = b.x + (first + i) * b.x_stride + c;
        __builtin_prefetch(x + kBand * b.x_stride);
        values[i] = hn::MulAdd(lanes.Load(x), scale, bias);
        if (e.addend)
          values[i] = hn::Add(values[i], lanes.Load(e.addend + (first + i) * b.addend_stride + c));
      }
      RectifyAll(values, e, c, lanes);
      CREMA_UNROLL for (int i = 0; i < height.value; ++i) {
        lanes.Store(values[i], b.y + (first + i) * b.y_stride + c);
      }
    });
  };
  int64_t pixel = 0;
  for (; pixel + kBand <= b.pixels; pixel += kBand) band(pixel, Constant<kBand>());
  for (; pixel < b.pixels; ++pixel) band(pixel, Constant<1>());
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(MapPixels);

void MapPixels(const PixelBlock& block) { HWY_DYNAMIC_DISPATCH(MapPixels)(block); }

}  // namespace crema::cpu
#endif
