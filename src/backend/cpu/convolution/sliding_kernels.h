// Depthwise convolution with a small square kernel, along one row. The weights of one vector of
// channels stay in registers, and each column of the input is loaded once.
#pragma once

#include <array>
#include <cstdint>

#include "backend/cpu/epilogue.h"
#include "backend/cpu/prefetch_queue.h"
#include "core/window.h"

namespace crema::cpu {

inline bool CanSlide(const Window& window) {
  const auto& [depth, y, x] = window;
  return depth == WindowAxis{} && x.kernel == y.kernel && (x.kernel == 3 || x.kernel == 5) &&
         x.dilation == 1 && y.dilation == 1 && x.stride <= 2 && y.stride <= 2;
}

struct SlidingRow {
  static constexpr int kLargestKernel = 5;

  int kernel, stride;             // The kernel is 3 or 5, and the stride is 1 or 2.
  int64_t pad, sources, targets;  // In pixels.
  int64_t channels, source_stride, target_stride;
  // The source row for each row of the kernel. A row in the padding points to zeros.
  std::array<const float*, kLargestKernel> rows;
  PrefetchQueue ahead;  // Advanced once for each vector of each target.
};

// Convolves one row. Tap t's weights begin at t·tap_stride, and are read in whole vectors.
void SlideFilter(const SlidingRow& row, const float* weights, int64_t tap_stride,
                 const Epilogue& epilogue, float* target);

// Adds one row's filter gradient to `dw`, which is laid out like SlideFilter's weights.
void SlideFilterGradient(const SlidingRow& row, const float* dy, float* dw, int64_t tap_stride);

}  // namespace crema::cpu
