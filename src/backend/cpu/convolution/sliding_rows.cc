#include "backend/cpu/convolution/sliding_rows.h"

#include "backend/cpu/convolution/products.h"
#include "backend/cpu/matrix/product_kernels.h"

namespace crema::cpu {
namespace {

// In a shorter row, loading the weights and starting up cost more than sliding saves.
constexpr int kShortestRow = 16;

WindowAxis AsForward(const WindowAxis& axis, Direction direction) {
  if (direction == Direction::kForward) return axis;
  return {.input = axis.output,
          .output = axis.input,
          .kernel = axis.kernel,
          .pad = axis.kernel - 1 - axis.pad};
}

}  // namespace

bool SlidingRows::Covers(const Window& window, Direction direction) {
  const bool is_strided = window.height.stride > 1 || window.width.stride > 1;
  return CanSlide(window) && window.width.output >= kShortestRow &&
         (direction == Direction::kForward || !is_strided);
}

SlidingRows::SlidingRows(const ConvolutionSpec& spec, Direction direction)
    : height_(AsForward(spec.window.height, direction)),
      width_(AsForward(spec.window.width, direction)),
      channels_(spec.groups),
      source_stride_(SourceMaps(spec, direction).stride()),
      target_stride_(TargetMaps(spec, direction).stride()),
      zeros_(width_.input * source_stride_) {}

SlidingRow SlidingRows::Row(int64_t row, const float* source, const float* target) const {
  SlidingRow sliding{width_.kernel, width_.stride, width_.pad,     width_.input,
                     width_.output, channels_,     source_stride_, target_stride_};
  const int64_t first_row = row / height_.output * height_.input, size = std::ssize(zeros_);
  const int64_t top = row % height_.output * height_.stride - height_.pad;
  for (int r = 0; r < height_.kernel; ++r) {
    const bool is_inside = top + r >= 0 && top + r < height_.input;
    sliding.rows[r] = is_inside ? source + (first_row + top + r) * size : zeros_.data();
  }

  const int64_t next = first_row + top + height_.kernel;
  sliding.ahead.Add(target, {(row + 1) * row_size(), (row + 2) * row_size()});
  sliding.ahead.Add(source, {next * size, (next + height_.stride) * size});
  sliding.ahead.SpreadOver(width_.output * channels_ / VectorLanes());
  return sliding;
}

}  // namespace crema::cpu
