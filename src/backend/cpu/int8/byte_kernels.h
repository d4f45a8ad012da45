// The vector loops that take values to and from bytes.
#pragma once

#include <cstdint>

#include "backend/cpu/window/stencil.h"
#include "backend/pointwise.h"
#include "core/quantization.h"

namespace crema::cpu {

enum class Element { kFloat, kSum, kByte };  // A sum is a 32-bit integer.

// Rows of adjacent values.
struct Rows {
  const void* data = nullptr;
  Element element = Element::kFloat;
  int64_t stride = 0;
};

// y = rectify(gate·(scale·x + bias) + addend_scale·addend + shift), in float. If y is bytes, each
// value is then rounded to the nearest integer and has the zero point added. Nothing saturates it,
// so the rectifier's bounds must keep it in range.
struct Requantization {
  int64_t rows, channels;
  Rows x, addend, y;
  const float *scale, *bias;   // For each channel, and read in whole vectors.
  const float *gate, *slopes;  // For each channel, or null.
  float addend_scale, shift;
  Rectifier rectifier;
  int zero_point;
};
// Returns false if a float that is not finite became a byte.
bool Requantize(const Requantization& job);

// Quantizes `count` floats to bytes, and stores each in an integer of `width` bytes: 1 or 2.
// Returns whether all the floats were finite.
bool QuantizeRun(const float* from, int64_t count, Quantization quantization, int width, void* to);
void WidenRun(const uint8_t* from, int64_t count, uint16_t* to);
// to[i·to_stride + c] = from[i·from_stride + c] - zero_point, written in whole vectors.
void CentrePixels(const uint8_t* from, int64_t pixels, int64_t channels, int64_t from_stride,
                  int zero_point, float* to, int64_t to_stride);

// These two pool one block of channels. `x` and `y` point to its first channel.
inline constexpr int kPooledChannels = 64;
void PoolByteMaxima(const PixelRun& run, const uint8_t* x, int64_t channels, uint8_t* y);
// For one pixel of the run: sums[c] = Σ (x - zero_point)·share
void PoolByteSums(const PixelRun& run, int64_t pixel, const uint8_t* x, int zero_point, float share,
                  float* sums);

}  // namespace crema::cpu
