#pragma once

#include <cmath>

#include "backend/kernel.h"
#include "layers/axis_rows.h"

namespace crema {

// The k largest values of each row, in falling order. As in Caffe, the later of two equal values
// comes first. NaN counts as infinity, so that it shows.
template <class T>
struct FindLargest {
  AxisRows rows, results;
  int64_t k;
  const T* x;
  T *indices, *values;  // Either may be null.

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const T* in = x + rows.Start(row);
    T last = INFINITY;
    int64_t last_index = rows.length;
    for (int64_t place = 0; place < k; ++place) {
      T best = -INFINITY;
      int64_t index = -1;
      ForOwn(team, 0, rows.length, [&](int64_t i) {
        const T value = std::isnan(in[i * rows.inner]) ? T(INFINITY) : in[i * rows.inner];
        if (value < best || value > last || (value == last && i >= last_index)) return;
        best = value;
        index = i;
      });
      last = team.Max(best);
      last_index = static_cast<int64_t>(team.Max(static_cast<double>(best == last ? index : -1)));
      if (team.rank() != 0) continue;
      const int64_t at = results.Start(row) + place * results.inner;
      if (indices) indices[at] = T(last_index);
      if (values) values[at] = in[last_index * rows.inner];
    }
  }
};
CREMA_REAL_KERNEL(FindLargest);

}  // namespace crema
