// The geometry of a sliding window, shared by convolution and pooling.
#pragma once

#include <cstdint>

#include "core/host_device.h"

namespace crema {

// One spatial axis of a window. A tap is one element of the kernel. `pad` comes before the input,
// and `pad_end` after it.
struct WindowAxis {
  int input = 1, output = 1;
  int kernel = 1, stride = 1, dilation = 1;
  int pad = 0, pad_end = 0;

  // The distance from the first tap to the last, inclusive.
  CREMA_HOST_DEVICE int64_t span() const { return int64_t{kernel - 1} * dilation + 1; }

  // The input coordinate that `tap` reads for the output `at`. It may lie in the padding.
  CREMA_HOST_DEVICE int Source(int at, int tap) const { return at * stride - pad + tap * dilation; }
  CREMA_HOST_DEVICE bool Contains(int source) const { return source >= 0 && source < input; }

  // The output for which `tap` reads the input coordinate `source`, or -1 if there is none.
  CREMA_HOST_DEVICE int Reader(int source, int tap) const {
    const int start = source + pad - tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < output ? start / stride : -1;
  }

  bool operator==(const WindowAxis&) const = default;
};

// A window over up to three axes. With fewer, the leading ones keep their defaults.
struct Window {
  static constexpr int kMaxAxes = 3;

  WindowAxis depth, height, width;

  CREMA_HOST_DEVICE int64_t inputs() const {
    return int64_t{depth.input} * height.input * width.input;
  }
  CREMA_HOST_DEVICE int64_t outputs() const {
    return int64_t{depth.output} * height.output * width.output;
  }
  CREMA_HOST_DEVICE int taps() const { return depth.kernel * height.kernel * width.kernel; }

  // The input position that `tap` reads for an output position, or -1 in the padding.
  CREMA_HOST_DEVICE int64_t Source(int64_t position, int tap) const {
    const int64_t row = position / width.output;
    const int tap_row = tap / width.kernel;
    const int z = depth.Source(static_cast<int>(row / height.output), tap_row / height.kernel);
    const int y = height.Source(static_cast<int>(row % height.output), tap_row % height.kernel);
    const int x = width.Source(static_cast<int>(position % width.output), tap % width.kernel);
    if (!depth.Contains(z) || !height.Contains(y) || !width.Contains(x)) return -1;
    return (int64_t{z} * height.input + y) * width.input + x;
  }

  // Calls visit(output position, tap) for each tap that reads the input `position`, in a fixed
  // order. Gradients gather this way rather than scatter, so they are deterministic without
  // atomics.
  template <class Visit>
  CREMA_HOST_DEVICE void ForEachReader(int64_t position, Visit visit) const {
    const int64_t row = position / width.input;
    for (int k = 0; k < depth.kernel; ++k) {
      const int z = depth.Reader(static_cast<int>(row / height.input), k);
      for (int j = 0; z >= 0 && j < height.kernel; ++j) {
        const int y = height.Reader(static_cast<int>(row % height.input), j);
        for (int i = 0; y >= 0 && i < width.kernel; ++i) {
          const int x = width.Reader(static_cast<int>(position % width.input), i);
          if (x < 0) continue;
          visit((int64_t{z} * height.output + y) * width.output + x,
                (k * height.kernel + j) * width.kernel + i);
        }
      }
    }
  }

  bool operator==(const Window&) const = default;
};

}  // namespace crema
