#pragma once

#include "backend/kernel.h"

namespace crema {

// What the host chose for one image of a batch.
struct Sample {
  int top, left;  // The crop's corner in the whole image.
  bool mirrored;
};

// Turns one row of a cropped image into values: (pixel - mean)·scale, perhaps mirrored.
template <class T>
struct TransformRows {
  int64_t channels, height, width;
  const Sample* samples;
  const void* pixels;
  bool are_bytes;  // If false, the pixels are floats.
  const float* mean;
  int64_t mean_height, mean_width;  // Both 0 if there is one value for each channel.
  float scale;
  T* out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const Sample sample = samples[row / height / channels];
    const int64_t channel = row / height % channels, step = mean_width > 0;
    const float* means =
        mean + (step
                    ? (channel * mean_height + sample.top + row % height) * mean_width + sample.left
                    : channel);
    for (int64_t x = team.rank(); x < width; x += team.size()) {
      const T pixel = are_bytes ? static_cast<const uint8_t*>(pixels)[row * width + x]
                                : static_cast<const float*>(pixels)[row * width + x];
      out[row * width + (sample.mirrored ? width - 1 - x : x)] = (pixel - means[x * step]) * scale;
    }
  }
};
CREMA_REAL_KERNEL(TransformRows);

template <class T>
struct CopyLabels {
  const double* given;
  T* labels;
  CREMA_HOST_DEVICE void operator()(int64_t i) const { labels[i] = T(given[i]); }
};
CREMA_REAL_KERNEL(CopyLabels);

}  // namespace crema
