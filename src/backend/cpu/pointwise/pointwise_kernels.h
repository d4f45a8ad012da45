#pragma once

#include <cstdint>

#include "backend/cpu/epilogue.h"

namespace crema::cpu {

// y = rectify(gate·(scale·x + bias) + addend), for some channels of some pixels of one image.
struct PixelBlock {
  int64_t pixels, channels;
  const float* x;
  float* y;
  int64_t x_stride, y_stride, addend_stride;
  const float* gate;  // One for each channel, or null.
  Epilogue epilogue;  // Holds the scale, the bias, the addend and the rectifier.
};
void MapPixels(const PixelBlock& block);

}  // namespace crema::cpu
