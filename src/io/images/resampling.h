#pragma once

#include "io/images/bitmap.h"

namespace crema {

// OpenCV's methods. Only kArea averages over the pixels that a shrinking image skips.
enum class Interpolation { kLinear, kArea, kNearest, kCubic, kLanczos4 };

// Resizes an image. Each value is within 1 of what OpenCV's resize gives.
Bitmap Resample(const Bitmap& image, int64_t height, int64_t width, Interpolation method);

}  // namespace crema
