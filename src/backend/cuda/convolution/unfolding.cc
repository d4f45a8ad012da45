#include "backend/cuda/convolution/unfolding.h"

#include <algorithm>
#include <climits>

namespace crema::cuda {
namespace {

constexpr int kWidestUnfolded = 4;  // In input channels.

// Returns the axis after unfolding, where each position holds `block` inputs and consecutive blocks
// begin one stride apart.
WindowAxis Unfolded(const WindowAxis& axis, int block) {
  const int kernel = static_cast<int>(DivideUp(axis.kernel, block));
  return {.input = axis.output + kernel - 1, .output = axis.output, .kernel = kernel};
}

}  // namespace

Unfolding Unfolding::For(const ConvolutionSpec& spec, Precision precision) {
  const bool uses_tensor_cores =
      precision != Precision::kFloat32 && precision != Precision::kFloat64;
  const Window& w = spec.window;
  if (!uses_tensor_cores || spec.in_channels > kWidestUnfolded || spec.groups > 1 ||
      w.taps() == 1 || w.depth != WindowAxis{} || w.height.dilation > 1 || w.width.dilation > 1) {
    return None(spec);
  }
  // A block is as long as the stride or as the whole kernel. Only then does each new tap cover
  // exactly one block.
  const int rows = std::min(w.height.stride, w.height.kernel);
  const int columns =
      w.width.stride > 1 ? std::min(w.width.stride, w.width.kernel) : w.width.kernel;
  ConvolutionSpec unfolded = spec;
  unfolded.window.height = Unfolded(w.height, rows);
  unfolded.window.width = Unfolded(w.width, columns);
  unfolded.in_channels = static_cast<int>(RoundUp(int64_t{rows} * columns * spec.in_channels, 8));
  return unfolded.input().count() <= INT_MAX ? Unfolding{spec, unfolded, rows, columns}
                                             : None(spec);
}

}  // namespace crema::cuda
