// Bilinear sampling at places that the net chooses: each tap of a sliding window is moved by an
// offset of its own. A window with a stride of 0 takes the offsets as the places themselves.
#pragma once

#include <cmath>

#include "backend/kernel.h"
#include "core/window.h"

namespace crema {

enum class Border {
  kFades,   // The image is surrounded by zeros.
  kRepeats  // A place must be in [0, size). The last row and column are replicated.
};

// Images are (batch, channels, rows, columns), offsets (batch, groups, taps, 2, positions) and
// samples (batch, channels, taps, positions). A group is a run of channels.
struct SamplerGeometry {
  int64_t batch, channels, groups;
  Window window;
  Border border;
  bool is_x_first = false;  // Whether x comes before y in each pair of offsets.
  float fill = 0;           // The value sampled at a place outside the image.

  // A point is one tap of the window at one output position.
  CREMA_HOST_DEVICE int64_t points() const { return window.taps() * window.outputs(); }
  CREMA_HOST_DEVICE int64_t channels_each() const { return channels / groups; }
  // Returns the index of a point's x or y offset. `group` counts over all images.
  CREMA_HOST_DEVICE int64_t OffsetIndex(int64_t group, int64_t point, bool of_x) const {
    const int64_t positions = window.outputs();
    return (2 * (group * window.taps() + point / positions) + (of_x != is_x_first)) * positions +
           point % positions;
  }

  // Calls visit(position in the image, weight, ∂weight/∂y, ∂weight/∂x) for each pixel that a point
  // blends. Returns false if the point is outside the image.
  template <class T, class Visit>
  CREMA_HOST_DEVICE bool ForEachCorner(const T* offsets, int64_t group, int64_t point,
                                       Visit visit) const {
    const WindowAxis &rows = window.height, &columns = window.width;
    const int64_t position = point % window.outputs();
    const int tap = static_cast<int>(point / window.outputs());
    const T y = T(rows.Source(static_cast<int>(position / columns.output), tap / columns.kernel)) +
                offsets[OffsetIndex(group, point, false)];
    const T x =
        T(columns.Source(static_cast<int>(position % columns.output), tap % columns.kernel)) +
        offsets[OffsetIndex(group, point, true)];
    const bool repeats = border == Border::kRepeats;
    if (!((repeats ? y >= 0 && x >= 0 : y > -1 && x > -1) && y < T(rows.input) &&
          x < T(columns.input)))
      return false;
    const T top = std::floor(y), left = std::floor(x);
    for (int corner = 0; corner < 4; ++corner) {
      const int down = corner / 2, across = corner % 2;
      int row = static_cast<int>(top) + down, column = static_cast<int>(left) + across;
      if (repeats && row == rows.input) --row;
      if (repeats && column == columns.input) --column;
      if (!rows.Contains(row) || !columns.Contains(column)) continue;
      const T of_y = down ? y - top : 1 - (y - top), of_x = across ? x - left : 1 - (x - left);
      visit(int64_t{row} * columns.input + column, of_y * of_x, down ? of_x : -of_x,
            across ? of_y : -of_y);
    }
    return true;
  }
};

// An element is one point of one group, whose corners all of the group's channels share.
template <class T>
struct TakeSamples {
  SamplerGeometry g;
  const T *images, *offsets;
  T* samples;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t group = index / g.points(), point = index % g.points();
    // A GPU keeps these arrays in registers only if their indices are constants, so each new corner
    // goes in at 0 and shifts the others up.
    int64_t positions[4] = {};
    T weights[4] = {};
    int corners = 0;
    const bool is_inside = g.ForEachCorner(offsets, group, point, [&](int64_t at, T weight, T, T) {
      for (int i = 3; i > 0; --i) {
        positions[i] = positions[i - 1];
        weights[i] = weights[i - 1];
      }
      positions[0] = at;
      weights[0] = weight;
      ++corners;
    });
    for (int64_t plane = group * g.channels_each(); plane < (group + 1) * g.channels_each();
         ++plane) {
      T sum = is_inside ? 0 : g.fill;
      for (int i = 0; i < 4; ++i) {
        if (i < corners) sum += weights[i] * images[plane * g.window.inputs() + positions[i]];
      }
      samples[plane * g.points() + point] = sum;
    }
  }
};
CREMA_REAL_KERNEL(TakeSamples);

// One thread accumulates each plane of the images' gradient, so the sums are deterministic.
template <class T>
struct SpreadSamples {
  SamplerGeometry g;
  const T *offsets, *dsamples;
  T* dimages;

  CREMA_HOST_DEVICE void operator()(int64_t plane) const {
    T* out = dimages + plane * g.window.inputs();
    for (int64_t point = 0; point < g.points(); ++point) {
      const T gradient = dsamples[plane * g.points() + point];
      g.ForEachCorner(offsets, plane / g.channels_each(), point,
                      [&](int64_t at, T weight, T, T) { out[at] += weight * gradient; });
    }
  }
};
CREMA_REAL_KERNEL(SpreadSamples);

template <class T>
struct OffsetGradient {
  SamplerGeometry g;
  const T *images, *offsets, *dsamples;
  Sink<T> doffsets;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t group = index / g.points(), point = index % g.points();
    T dy = 0, dx = 0;
    g.ForEachCorner(offsets, group, point, [&](int64_t at, T, T by_y, T by_x) {
      T sum = 0;
      for (int64_t plane = group * g.channels_each(); plane < (group + 1) * g.channels_each();
           ++plane)
        sum += dsamples[plane * g.points() + point] * images[plane * g.window.inputs() + at];
      dy += by_y * sum;
      dx += by_x * sum;
    });
    doffsets.Put(g.OffsetIndex(group, point, false), dy);
    doffsets.Put(g.OffsetIndex(group, point, true), dx);
  }
};
CREMA_REAL_KERNEL(OffsetGradient);

}  // namespace crema
