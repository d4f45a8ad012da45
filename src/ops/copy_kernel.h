#pragma once

#include <array>

#include "backend/kernel.h"

namespace crema {

struct CopyAxis {
  int64_t size;
  int64_t from, to;  // The strides in the source and in the target.
};

struct CopyAxes {
  static constexpr int kMaxAxes = 12;
  std::array<CopyAxis, kMaxAxes> axes{};
  int num_axes = 0;
  int64_t count = 1;

  // Advances both offsets by the position of entry number `index`, counted in row-major order.
  CREMA_HOST_DEVICE void Seek(int64_t index, int64_t& from, int64_t& to) const {
    for (int i = num_axes - 1; i >= 0; --i) {
      const int64_t at = i > 0 ? index % axes[i].size : index;
      from += at * axes[i].from;
      to += at * axes[i].to;
      if (i > 0) index /= axes[i].size;
    }
  }
};

// Copies runs of the `inner` axis. Each value is the sum over the `summed` axes.
template <class T>
struct CopyStrided {
  CopyAxes outer, summed;
  CopyAxis inner;
  Runs runs;
  const T* source;
  Sink<T> target;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t run, const Team& team) const {
    for (int64_t term = 0; term < summed.count; ++term) {
      int64_t from = 0, to = 0;
      outer.Seek(runs.Row(run), from, to);
      summed.Seek(term, from, to);
      const T* in = source + from;
      const Sink<T> out{target.data + to, target.accumulate || term > 0};
      const auto copy = [&](int64_t in_stride, int64_t out_stride) {
        ForOwn(team, runs.Begin(run), runs.End(run),
               [&](int64_t i) { out.Put(i * out_stride, in[i * in_stride]); });
      };
      inner.from == 1 && inner.to == 1 ? copy(1, 1) : copy(inner.from, inner.to);
    }
  }
};
CREMA_KERNEL(CopyStrided);

}  // namespace crema
