#pragma once

#include "backend/launch.h"
#include "core/check.h"
#include "layers/sampling/sampler_kernel.h"

namespace crema {

// Runs the kernels of sampler_kernel.h.
template <class T>
struct ImageSampler {
  void Forward(T* samples) const {
    ForEach(device, g.batch * g.groups * g.points(), TakeSamples<T>{g, images, offsets, samples},
            4 * g.channels_each());
  }

  // Accumulates into `dimages`. Either gradient may be null.
  void Backward(const T* dsamples, T* dimages, Sink<T> doffsets) const {
    if (dimages)
      ForEach(device, g.batch * g.channels, SpreadSamples<T>{g, offsets, dsamples, dimages},
              16 * g.points());
    if (!doffsets.data) return;
    ForEach(device, g.batch * g.groups * g.points(),
            OffsetGradient<T>{g, images, offsets, dsamples, doffsets}, 8 * g.channels_each());
  }

  Device& device;
  SamplerGeometry g;
  const T *images, *offsets;
};

// Checks that a bottom is a batch of images whose sides fit a Window.
inline void RequireImages(const Shape& x) {
  constexpr int64_t kMaxSide = 1 << 24;  // Past this, a float cannot tell adjacent pixels apart.
  Require(x.num_axes() == 4 && x[2] <= kMaxSide && x[3] <= kMaxSide,
          "the bottom needs four axes, with sides of at most ", kMaxSide, ", but is ", x);
}

}  // namespace crema
