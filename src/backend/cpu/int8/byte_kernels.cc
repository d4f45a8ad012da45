#include "backend/cpu/int8/byte_kernels.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/int8/byte_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;

// Adding this to a small float leaves its nearest integer in the low bits.
constexpr float kRounder = 0x1.8p23f;

// Copies fewer than 2·kLargest bytes, with no call: one move for each set bit of the count.
template <int kLargest>
HWY_INLINE void CopyFew(const uint8_t* from, int64_t count, uint8_t* to) {
  CREMA_UNROLL for (int size = kLargest; size > 0; size /= 2) {
    if (!(count & size)) continue;
    std::memcpy(to, from, size);
    from += size;
    to += size;
  }
}

// Integer arrays have slack at the end, so they are read in whole vectors. Float arrays may not.
template <class Lanes>
HWY_INLINE Vector Read(const float* from, Lanes lanes) {
  return lanes.Load(from);
}
template <class Lanes>
HWY_INLINE Vector Read(const int32_t* from, Lanes) {
  return hn::ConvertTo(Floats(), hn::LoadU(Integers(), from));
}
template <class Lanes>
HWY_INLINE Vector Read(const uint8_t* from, Lanes) {
  return hn::ConvertTo(Floats(), hn::PromoteTo(Integers(), hn::LoadU(Bytes(), from)));
}

HWY_INLINE void WriteBytes(Vector rounded, AllLanes, uint8_t* to) {
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded);
  hn::StoreU(hn::TruncateTo(Bytes(), bits), Bytes(), to);
}
HWY_INLINE void WriteBytes(Vector rounded, FirstLanes lanes, uint8_t* to) {
  uint8_t all[kLanes];
  WriteBytes(rounded, AllLanes{}, all);
  CopyFew<kLanes / 2>(all, lanes.count, to);
}

// A band of rows shares the loads of its channels' constants.
template <class X, class Y>
HWY_NOINLINE HWY_FLATTEN bool RequantizeAs(const Requantization job) {
  constexpr int kBand = 4;
  constexpr bool kRounds = std::is_same_v<Y, uint8_t>;
  const Vector floor = Splat(job.rectifier.floor), ceiling = Splat(job.rectifier.ceiling);
  const Vector rounder = Splat(kRounder + static_cast<float>(job.zero_point));
  const bool is_leaky = job.slopes || job.rectifier.slope != 1;
  const bool adds_floats = job.addend.data && job.addend.element == Element::kFloat;
  // This accumulates 0·value, which is NaN if the value is not finite.
  Vector zero_if_finite = Zeros();
  const auto band = [&](int64_t first, auto height) HWY_ATTR {
    const X* const x = static_cast<const X*>(job.x.data) + first * job.x.stride;
    Y* const y = static_cast<Y*>(const_cast<void*>(job.y.data)) + first * job.y.stride;
    ForEachVector(job.channels, [&](int64_t c, auto lanes) HWY_ATTR {
      Vector scale = Load(job.scale + c), bias = Load(job.bias + c), values[height.value];
      if (job.gate) {
        scale = hn::Mul(scale, lanes.Load(job.gate + c));
        bias = hn::Mul(bias, lanes.Load(job.gate + c));
      }
      bias = hn::Add(bias, Splat(job.shift));
      CREMA_UNROLL for (int i = 0; i < height.value; ++i) {
        values[i] = hn::MulAdd(Read(x + i * job.x.stride + c, lanes), scale, bias);
      }
      const auto add = [&](const auto* addend) HWY_ATTR {
        CREMA_UNROLL for (int i = 0; i < height.value; ++i) {
          values[i] = hn::MulAdd(Read(addend + (first + i) * job.addend.stride + c, lanes),
                                 Splat(job.addend_scale), values[i]);
        }
      };
      if (adds_floats) {
        add(static_cast<const float*>(job.addend.data));
      } else if (job.addend.data) {
        add(static_cast<const uint8_t*>(job.addend.data));
      }
      if (kRounds && (std::is_same_v<X, float> || adds_floats || job.gate)) {
        Vector sum = values[0];
        CREMA_UNROLL for (int i = 1; i < height.value; ++i) sum = hn::Add(sum, values[i]);
        zero_if_finite = hn::MulAdd(sum, Zeros(), zero_if_finite);
      }
      if (is_leaky) {
        const Vector slope = job.slopes ? lanes.Load(job.slopes + c) : Splat(job.rectifier.slope);
        CREMA_UNROLL for (Vector& value : values) value = Rectify(value, slope);
      }
      CREMA_UNROLL for (int i = 0; i < height.value; ++i) {
        const Vector value = AtMost(AtLeast(values[i], floor), ceiling);
        if constexpr (kRounds) {
          WriteBytes(hn::Add(value, rounder), lanes, y + i * job.y.stride + c);
        } else {
          lanes.Store(value, y + i * job.y.stride + c);
        }
      }
    });
  };
  int64_t row = 0;
  for (; row + kBand <= job.rows; row += kBand) band(row, Constant<kBand>());
  for (; row < job.rows; ++row) band(row, Constant<1>());
  return hn::AllTrue(Floats(), hn::Eq(zero_if_finite, Zeros()));
}

template <class X>
HWY_INLINE bool RequantizeFrom(const Requantization& job) {
  return job.y.element == Element::kByte ? RequantizeAs<X, uint8_t>(job)
                                         : RequantizeAs<X, float>(job);
}

// The compiler vectorises this and the other plain loops here.
template <class T>
HWY_INLINE bool QuantizeAs(const float* from, int64_t count, Quantization q, T* __restrict to) {
  constexpr uint32_t kExponent = 0x7f800000;
  const float inverse = 1 / q.scale, low = static_cast<float>(-q.zero_point);
  const float high = low + Quantization::kLargestByte;
  uint32_t largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    largest = std::max(largest, std::bit_cast<uint32_t>(from[i]) & kExponent);
    const float steps = from[i] * inverse, floored = steps > low ? steps : low;
    const float rounded = (floored < high ? floored : high) + (kRounder - low);
    to[i] = static_cast<T>(std::bit_cast<uint32_t>(rounded));
  }
  return largest != kExponent;
}

}  // namespace

bool Requantize(const Requantization& job) {
  if (job.x.element == Element::kSum) return RequantizeFrom<int32_t>(job);
  return job.x.element == Element::kByte ? RequantizeFrom<uint8_t>(job)
                                         : RequantizeFrom<float>(job);
}

HWY_FLATTEN bool QuantizeRun(const float* from, int64_t count, Quantization quantization, int width,
                             void* to) {
  return width == 1 ? QuantizeAs(from, count, quantization, static_cast<uint8_t*>(to))
                    : QuantizeAs(from, count, quantization, static_cast<uint16_t*>(to));
}

void WidenRun(const uint8_t* from, int64_t count, uint16_t* __restrict to) {
  for (int64_t i = 0; i < count; ++i) to[i] = from[i];
}

HWY_FLATTEN void CentrePixels(const uint8_t* from, int64_t pixels, int64_t channels,
                              int64_t from_stride, int zero_point, float* to, int64_t to_stride) {
  const Vector zero = Splat(static_cast<float>(zero_point));
  for (int64_t i = 0; i < pixels; ++i, from += from_stride, to += to_stride) {
    for (int64_t c = 0; c < channels; c += kLanes)
      Store(hn::Sub(Read(from + c, AllLanes{}), zero), to + c);
  }
}

HWY_FLATTEN void PoolByteMaxima(const PixelRun& given, const uint8_t* x, int64_t channels,
                                uint8_t* y) {
  const PixelRun run = given;
  const hn::CappedTag<uint8_t, 32> bytes;
  constexpr int kWidth = hn::MaxLanes(bytes);
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    for (int64_t c = 0; c < channels; c += kWidth) {
      const uint8_t* from = x + run.source + pixel * run.source_step + c;
      uint8_t* to = y + run.target + pixel * run.target_step + c;
      auto best = hn::Zero(bytes);
      for (const PixelRun::Tap& tap : run.taps)
        best = hn::Max(best, hn::LoadU(bytes, from + tap.source));
      uint8_t part[kWidth];
      const bool is_whole = c + kWidth <= channels;
      hn::StoreU(best, bytes, is_whole ? to : part);
      if (!is_whole) CopyFew<kWidth / 2>(part, channels - c, to);
    }
  }
}

HWY_FLATTEN void PoolByteSums(const PixelRun& run, int64_t pixel, const uint8_t* x, int zero_point,
                              float share, float* sums) {
  constexpr int kVectors = kPooledChannels / kLanes;
  hn::Vec<Integers> totals[kVectors];
  const auto start = static_cast<int32_t>(-zero_point * std::ssize(run.taps));
  CREMA_UNROLL for (auto& total : totals) total = hn::Set(Integers(), start);
  for (const PixelRun::Tap& tap : run.taps) {
    const uint8_t* from = x + run.source + pixel * run.source_step + tap.source;
    CREMA_UNROLL for (int j = 0; j < kVectors; ++j) {
      totals[j] =
          hn::Add(totals[j], hn::PromoteTo(Integers(), hn::LoadU(Bytes(), from + j * kLanes)));
    }
  }
  CREMA_UNROLL for (int j = 0; j < kVectors; ++j) {
    Store(hn::Mul(hn::ConvertTo(Floats(), totals[j]), Splat(share)), sums + j * kLanes);
  }
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(Requantize);
HWY_EXPORT(QuantizeRun);
HWY_EXPORT(WidenRun);
HWY_EXPORT(CentrePixels);
HWY_EXPORT(PoolByteMaxima);
HWY_EXPORT(PoolByteSums);

bool Requantize(const Requantization& job) { return HWY_DYNAMIC_DISPATCH(Requantize)(job); }
bool QuantizeRun(const float* from, int64_t count, Quantization quantization, int width, void* to) {
  return HWY_DYNAMIC_DISPATCH(QuantizeRun)(from, count, quantization, width, to);
}
void WidenRun(const uint8_t* from, int64_t count, uint16_t* to) {
  HWY_DYNAMIC_DISPATCH(WidenRun)(from, count, to);
}
void CentrePixels(const uint8_t* from, int64_t pixels, int64_t channels, int64_t from_stride,
                  int zero_point, float* to, int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(CentrePixels)
  (from, pixels, channels, from_stride, zero_point, to, to_stride);
}
void PoolByteMaxima(const PixelRun& run, const uint8_t* x, int64_t channels, uint8_t* y) {
  HWY_DYNAMIC_DISPATCH(PoolByteMaxima)(run, x, channels, y);
}
void PoolByteSums(const PixelRun& run, int64_t pixel, const uint8_t* x, int zero_point, float share,
                  float* sums) {
  HWY_DYNAMIC_DISPATCH(PoolByteSums)(run, pixel, x, zero_point, share, sums);
}

}  // namespace crema::cpu
#endif
