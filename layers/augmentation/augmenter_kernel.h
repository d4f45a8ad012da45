#pragma once

#include "layers/data/transformer_kernel.h"

namespace crema {

struct ErasedRectangle {
  int top = 0, left = 0, height = 0, width = 0;

  CREMA_HOST_DEVICE bool Contains(int64_t y, int64_t x) const {
    return y >= top && y < top + height && x >= left && x < left + width;
  }
};

// How the host chose to augment one image of a batch.
struct Variation {
  int shift_y = 0, shift_x = 0;  // The offset of the shifted window from the packed crop.
  ErasedRectangle erased;
  int other = 0;    // The image of the batch that is mixed in.
  float share = 0;  // That image's share of each value.
};

// Writes one row as TransformRows does, but shifted, erased and mixed, in that order. Padding and
// erased pixels are 0, which is the mean.
template <class T>
struct AugmentRows {
  TransformRows<T> plain;
  const Variation* variations;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t image = row / plain.height / plain.channels;
    const int64_t channel = row / plain.height % plain.channels, y = row % plain.height;
    const T share = variations[image].share;
    T* out = plain.out + row * plain.width;
    VisitRow(image, channel, y, team, [&](int64_t x, T value) { out[x] = value; });
    if (share == 0) return;
    VisitRow(variations[image].other, channel, y, team,
             [&](int64_t x, T value) { out[x] += share * (value - out[x]); });
  }

  // Calls visit(x, value) for this thread's part of a row, shifted and erased but not yet mixed.
  template <class Team, class Visit>
  CREMA_HOST_DEVICE void VisitRow(int64_t image, int64_t channel, int64_t y, const Team& team,
                                  Visit visit) const {
    const Sample sample = plain.samples[image];
    const Variation variation = variations[image];
    const int64_t from_y = y + variation.shift_y;
    const int64_t first =
        ((image * plain.channels + channel) * plain.height + from_y) * plain.width;
    const int64_t step = plain.mean_width > 0;
    const int64_t first_mean =
        step ? (channel * plain.mean_height + sample.top + from_y) * plain.mean_width + sample.left
             : channel;
    for (int64_t x = team.rank(); x < plain.width; x += team.size()) {
      const int64_t from_x = (sample.mirrored ? plain.width - 1 - x : x) + variation.shift_x;
      if (from_y < 0 || from_y >= plain.height || from_x < 0 || from_x >= plain.width ||
          variation.erased.Contains(y, x)) {
        visit(x, T(0));
        continue;
      }
      const T pixel = plain.are_bytes ? static_cast<const uint8_t*>(plain.pixels)[first + from_x]
                                      : static_cast<const float*>(plain.pixels)[first + from_x];
      visit(x, (pixel - plain.mean[first_mean + from_x * step]) * plain.scale);
    }
  }
};
CREMA_REAL_KERNEL(AugmentRows);

// For each label, writes the label of the image that was mixed in, and that image's share.
template <class T>
struct CopyMixedLabels {
  const double* given;
  int64_t per_image;
  const Variation* variations;
  T *others, *shares;

  CREMA_HOST_DEVICE void operator()(int64_t i) const {
    const Variation& variation = variations[i / per_image];
    others[i] = T(given[variation.other * per_image + i % per_image]);
    shares[i] = variation.share;
  }
};
CREMA_REAL_KERNEL(CopyMixedLabels);

}  // namespace crema
