// The two 16-bit storage types. Arithmetic on them is done in float.
#pragma once

#include <bit>
#include <cstdint>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include "core/host_device.h"

namespace crema {

// The upper half of a float: 8 exponent bits and 7 fraction bits.
class BFloat16 {
 public:
  BFloat16() = default;

  // Rounds to nearest, ties to even.
  CREMA_HOST_DEVICE explicit BFloat16(float value) {
#ifdef __CUDA_ARCH__
    bits_ = __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
    const auto bits = std::bit_cast<uint32_t>(value);
    const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    bits_ = is_nan ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  }

  CREMA_HOST_DEVICE operator float() const {  // NOLINT(google-explicit-constructor): it is exact.
#ifdef __CUDA_ARCH__
    return __uint_as_float(uint32_t{bits_} << 16);
#else
    return std::bit_cast<float>(uint32_t{bits_} << 16);
#endif
  }

 private:
  uint16_t bits_;
};

// IEEE binary16: 5 exponent bits and 10 fraction bits.
class Float16 {
 public:
  Float16() = default;

  // Rounds to nearest, ties to even.
  CREMA_HOST_DEVICE explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    bits_ = __half_as_ushort(__float2half_rn(value));
#else
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t size = bits & 0x7fffffff;
    if (size >= std::bit_cast<uint32_t>(65536.0f)) {
      bits_ = size > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (size < std::bit_cast<uint32_t>(0x1p-14f)) {
      // Floats just above 0.5 are 2^-24 apart, like binary16's subnormals, so adding 0.5 rounds.
      bits_ = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5f) & 0x7ff;
    } else {
      bits_ = (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    }
    bits_ |= bits >> 16 & 0x8000;
#endif
  }

  CREMA_HOST_DEVICE operator float() const {  // NOLINT(google-explicit-constructor): it is exact.
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits_));
#else
    const uint32_t size = (bits_ & 0x7fffU) << 13;
    const bool is_finite = (bits_ & 0x7c00) != 0x7c00;
    const float value = is_finite ? std::bit_cast<float>(size) * 0x1p112f  // 2^(127 - 15)
                                  : std::bit_cast<float>(size | 0x7f800000);
    return bits_ & 0x8000 ? -value : value;
#endif
  }

 private:
  uint16_t bits_;
};

}  // namespace crema
