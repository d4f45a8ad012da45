// What every vector kernel shares. Highway includes this file once for each instruction set.
#if defined(CREMA_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CREMA_VECTOR_INL_H_
#undef CREMA_VECTOR_INL_H_
#else
#define CREMA_VECTOR_INL_H_
#endif

#include "backend/cpu/simd/targets.h"

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

#include "backend/cpu/epilogue.h"

// An array of vectors stays in registers only if every loop over it is unrolled.
#define CREMA_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr int kLanes = hn::MaxLanes(Floats());

HWY_INLINE Vector Zeros() { return hn::Zero(Floats()); }
HWY_INLINE Vector Splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector Load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void Store(Vector value, float* to) { hn::StoreU(value, Floats(), to); }

// Kernels load and store through AllLanes or FirstLanes, so that one loop body serves both the
// whole vectors of a row and the partial vector at its end.
struct AllLanes {
  HWY_INLINE Vector Load(const float* from) const { return hn::LoadU(Floats(), from); }
  HWY_INLINE void Store(Vector value, float* to) const { hn::StoreU(value, Floats(), to); }
};

// Touches only the first `count` values, fewer than kLanes. The other lanes load as zero.
struct FirstLanes {
  int count;

  HWY_INLINE Vector Load(const float* from) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#else
    float lanes[kLanes] = {};
    for (int i = 0; i < kLanes - 1; ++i) lanes[i] = i < count ? from[i] : 0;
    return hn::LoadU(Floats(), lanes);
#endif
  }

  HWY_INLINE void Store(Vector value, float* to) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#else
    StoreHalves(Floats(), value, to);  // AVX2's masked store is microcoded on AMD.
#endif
  }

 private:
  // Stores `count` values, with one store for each set bit of `count`.
  template <class Tag>
  HWY_INLINE void StoreHalves([[maybe_unused]] Tag tag, [[maybe_unused]] hn::Vec<Tag> value,
                              [[maybe_unused]] float* to) const {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (constexpr int kHalf = hn::MaxLanes(Tag()) / 2; kHalf > 0) {
      const hn::Half<Tag> half;
      if (count & kHalf) {
        hn::StoreU(hn::LowerHalf(half, value), half, to);
        StoreHalves(half, hn::UpperHalf(half, value), to + kHalf);
      } else {
        StoreHalves(half, hn::LowerHalf(half, value), to);
      }
    }
#endif
  }
};

// Calls body(first, lanes) for each vector of `count` values.
template <class Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) body(first, AllLanes{});
  if (first < count) body(first, FirstLanes{static_cast<int>(count - first)});
}

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

// Calls body(Constant<count>()) for a count in [1, kMost].
template <int kMost, class Body>
HWY_INLINE void WithConstant(int64_t count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return WithConstant<kMost - 1>(count, body);
  }
  body(Constant<kMost>());
}

HWY_INLINE Vector Rectify(Vector x, Vector slope) {
  return hn::IfNegativeThenElse(x, hn::Mul(x, slope), x);
}

// These clamps let a NaN in x through. On x86, Min and Max return their second operand if either is
// NaN. On other targets they return the operand that is a number, so a comparison is used instead.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
HWY_INLINE Vector AtLeast(Vector x, Vector floor) { return hn::Max(floor, x); }
HWY_INLINE Vector AtMost(Vector x, Vector ceiling) { return hn::Min(ceiling, x); }
#else
HWY_INLINE Vector AtLeast(Vector x, Vector floor) {
  return hn::IfThenElse(hn::Lt(x, floor), floor, x);
}
HWY_INLINE Vector AtMost(Vector x, Vector ceiling) {
  return hn::IfThenElse(hn::Gt(x, ceiling), ceiling, x);
}
#endif

// Applies the epilogue's rectifier to an array of vectors that all hold the same channels.
template <class Values, class Lanes>
HWY_INLINE void RectifyAll(Values& values, const Epilogue& epilogue, int64_t channel, Lanes lanes) {
  const Rectifier& rectifier = epilogue.rectifier;
  if (epilogue.rectifies()) {
    const Vector slope =
        epilogue.slopes ? lanes.Load(epilogue.slopes + channel) : Splat(rectifier.slope);
    CREMA_UNROLL for (Vector& value : values) value = Rectify(value, slope);
  }
  if (HWY_UNLIKELY(rectifier.clamps())) {
    const Vector floor = Splat(rectifier.floor), ceiling = Splat(rectifier.ceiling);
    CREMA_UNROLL for (Vector& value : values) value = AtMost(AtLeast(value, floor), ceiling);
  }
}

struct Always {
  constexpr bool operator()(int) const { return true; }
};

// Applies the epilogue to an array of sums for one vector of channels, and stores them. If
// wanted(i), sum i goes to result[offset(i) + channel].
template <class Sums, class Lanes, class Offset, class Wanted = Always>
HWY_INLINE void Finish(Sums& sums, const Epilogue& epilogue, int64_t channel, Lanes lanes,
                       float* result, const Offset& offset, const Wanted& wanted = {}) {
  constexpr int kCount = sizeof(Sums) / sizeof(Vector);
  if (epilogue.scale) {
    const Vector scale = lanes.Load(epilogue.scale + channel);
    CREMA_UNROLL for (Vector& sum : sums) sum = hn::Mul(sum, scale);
  }
  if (epilogue.bias) {
    const Vector bias = lanes.Load(epilogue.bias + channel);
    CREMA_UNROLL for (Vector& sum : sums) sum = hn::Add(sum, bias);
  }
  if (epilogue.addend) {
    CREMA_UNROLL for (int i = 0; i < kCount; ++i) {
      if (wanted(i)) sums[i] = hn::Add(sums[i], lanes.Load(epilogue.addend + offset(i) + channel));
    }
  }
  RectifyAll(sums, epilogue, channel, lanes);
  CREMA_UNROLL for (int i = 0; i < kCount; ++i) {
    if (wanted(i)) lanes.Store(sums[i], result + offset(i) + channel);
  }
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
