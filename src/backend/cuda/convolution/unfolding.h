#pragma once

#include "backend/convolution.h"
#include "backend/device_options.h"

namespace crema::cuda {

// Tensor cores need a pixel's channels to fill a multiple of 16 bytes, which a first layer's one or
// three channels do not. So each block of neighbouring pixels is unfolded into the channels of one
// pixel (space-to-depth), and the kernel shrinks to match: a 7×7 of stride 2 over 3 channels
// becomes a 4×4 of stride 1 over 16.
struct Unfolding {
  // Leaves the input as it is.
  static Unfolding None(const ConvolutionSpec& spec) { return {spec, spec}; }
  // Unfolds the input if the convolution would gain by it.
  static Unfolding For(const ConvolutionSpec& spec, Precision precision);

  bool unfolds() const { return unfolded.in_channels != original.in_channels; }
  // The memory that the unfolded input needs.
  size_t input_bytes() const {
    return unfolds() ? unfolded.input().count() * SizeOf(unfolded.format.dtype) : 0;
  }

  ConvolutionSpec original;
  ConvolutionSpec unfolded;  // What cuDNN is asked for.
  int block_rows = 1, block_columns = 1;
};

}  // namespace crema::cuda
