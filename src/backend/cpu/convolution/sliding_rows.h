#pragma once

#include <vector>

#include "backend/convolution.h"
#include "backend/cpu/convolution/sliding_kernels.h"
#include "backend/cpu/window/sweep.h"

namespace crema::cpu {

// Cuts a depthwise convolution into the rows of sliding_kernels.h. The data gradient runs as a
// forward convolution with the taps reversed.
class SlidingRows {
 public:
  static bool Covers(const Window& window, Direction direction);

  SlidingRows(const ConvolutionSpec& spec, Direction direction);

  // The distance between rows of targets, in floats. Rows are numbered consecutively across the
  // batch.
  int64_t row_size() const { return width_.output * target_stride_; }
  SlidingRow Row(int64_t row, const float* source, const float* target) const;

 private:
  WindowAxis height_, width_;
  int64_t channels_, source_stride_, target_stride_;
  std::vector<float> zeros_;
};

}  // namespace crema::cpu
