#pragma once

#include "backend/kernel.h"
#include "core/math.h"
#include "core/window.h"

namespace crema {

// Two batches of images, `a` and `b`, padded with zeros. A window slides over `a`, and the top has
// a channel for each move, which is a displacement of the window in `b` from there.
template <class T>
struct PatchPairs {
  int64_t channels;
  Window window;
  int reach, step;  // The moves are up to `reach` steps along each axis.
  bool subtracts;
  const T *a, *b;

  CREMA_HOST_DEVICE int side() const { return 2 * reach + 1; }
  CREMA_HOST_DEVICE int moves() const { return side() * side(); }
  CREMA_HOST_DEVICE int Down(int move) const { return (move / side() - reach) * step; }
  CREMA_HOST_DEVICE int Across(int move) const { return (move % side() - reach) * step; }
  CREMA_HOST_DEVICE T terms() const { return T(channels * window.taps()); }

  CREMA_HOST_DEVICE T At(const T* images, int64_t plane, int y, int x) const {
    const bool is_inside = window.height.Contains(y) && window.width.Contains(x);
    return is_inside ? images[(plane * window.height.input + y) * window.width.input + x] : 0;
  }
};

// The mean of a·b, or of |a - b|, over a patch and the channels, for one row of the top.
template <class T>
struct Correlate {
  PatchPairs<T> p;
  T* top;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const WindowAxis &rows = p.window.height, &columns = p.window.width;
    const int64_t image = row / rows.output / p.moves();
    const int move = static_cast<int>(row / rows.output % p.moves()), down = p.Down(move),
              across = p.Across(move);
    T* out = top + row * columns.output;
    ForOwn(team, 0, columns.output, [&](int64_t i) { out[i] = 0; });
    for (int64_t plane = image * p.channels; plane < (image + 1) * p.channels; ++plane) {
      for (int tap = 0; tap < p.window.taps(); ++tap) {
        const int y = rows.Source(static_cast<int>(row % rows.output), tap / columns.kernel);
        ForOwn(team, 0, columns.output, [&](int64_t i) {
          const int x = columns.Source(static_cast<int>(i), tap % columns.kernel);
          const T a = p.At(p.a, plane, y, x), b = p.At(p.b, plane, y + down, x + across);
          out[i] += p.subtracts ? std::abs(a - b) : a * b;
        });
      }
    }
    ForOwn(team, 0, columns.output, [&](int64_t i) { out[i] /= p.terms(); });
  }
};
CREMA_REAL_KERNEL(Correlate);

// Each value of one bottom gathers its gradient from all the patches that contain it.
template <class T>
struct CorrelateBackward {
  PatchPairs<T> p;
  bool is_of_b;
  const T* dtop;
  Sink<T> dx;

  CREMA_HOST_DEVICE void operator()(int64_t i) const {
    const WindowAxis &rows = p.window.height, &columns = p.window.width;
    const int64_t plane = i / p.window.inputs();
    const int own_y = static_cast<int>(i / columns.input % rows.input),
              own_x = static_cast<int>(i % columns.input);
    const T own = (is_of_b ? p.b : p.a)[i];
    T sum = 0;
    for (int move = 0; move < p.moves(); ++move) {
      const int sign = is_of_b ? -1 : 1, other_y = own_y + sign * p.Down(move),
                other_x = own_x + sign * p.Across(move);
      const T other = p.At(is_of_b ? p.a : p.b, plane, other_y, other_x);
      const T slope = p.subtracts ? Sign(own - other) : other;
      const T* map = dtop + (plane / p.channels * p.moves() + move) * p.window.outputs();
      for (int tap = 0; tap < p.window.taps(); ++tap) {
        const int y = rows.Reader(is_of_b ? other_y : own_y, tap / columns.kernel);
        const int x = columns.Reader(is_of_b ? other_x : own_x, tap % columns.kernel);
        if (y >= 0 && x >= 0) sum += slope * map[int64_t{y} * columns.output + x];
      }
    }
    dx.Put(i, sum / p.terms());
  }
};
CREMA_REAL_KERNEL(CorrelateBackward);

}  // namespace crema
