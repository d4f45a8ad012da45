#pragma once

#include "backend/kernel.h"
#include "core/window.h"

namespace crema {

// im2col, or vol2col with three axes. `columns` has a channel for each input channel and tap.
template <class T>
struct ImageToColumns {
  Window window;
  FeatureMaps maps, column_maps;
  const T* images;
  T* columns;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const FeatureMaps::Place at = column_maps.Locate(index);
    const int64_t source = window.Source(at.position, static_cast<int>(at.channel % window.taps()));
    columns[index] =
        source < 0 ? T(0) : images[maps.Offset(at.image, at.channel / window.taps(), source)];
  }
};
CREMA_KERNEL(ImageToColumns);

// col2im and col2vol: each value sums the entries that were copied from it.
template <class T>
struct ColumnsToImage {
  Window window;
  FeatureMaps maps, column_maps;
  const Real<T>* columns;
  Sink<T> images;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const FeatureMaps::Place at = maps.Locate(index);
    Real<T> sum = 0;
    window.ForEachReader(at.position, [&](int64_t position, int tap) {
      sum += columns[column_maps.Offset(at.image, at.channel * window.taps() + tap, position)];
    });
    images.Put(maps.Offset(index), sum);
  }
};
CREMA_KERNEL(ColumnsToImage);

// Adds each channel's sum to `sums`: the gradient of a bias.
template <class T>
struct AddChannelSums {
  FeatureMaps maps;
  const T* values;
  Real<T>* sums;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t channel, const Team& team) const {
    double sum = 0;
    for (int64_t i = team.rank(); i < maps.batch * maps.positions; i += team.size()) {
      sum += Real<T>(values[maps.OffsetInChannel(channel, i)]);
    }
    sum = team.Sum(sum);
    if (team.rank() == 0) sums[channel] += Real<T>(sum);
  }
};
CREMA_KERNEL(AddChannelSums);

}  // namespace crema
