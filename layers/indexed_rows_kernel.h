#pragma once

#include "backend/kernel.h"
#include "layers/loss/labels.h"

namespace crema {

template <class T>
struct Gather {
  int64_t table_rows, length;
  PassHandle pass;
  const T *indices, *table;
  T* out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t index = LabelRule{}.Read(indices, row, table_rows, pass);
    ForOwn(team, 0, length, [&](int64_t i) {
      out[row * length + i] = index == LabelRule::kSkipped ? 0 : table[index * length + i];
    });
  }
};
CREMA_REAL_KERNEL(Gather);

// Each of the table's rows has one owner, which adds to it in order. So there are no atomics, and
// the sums repeat exactly.
template <class T>
struct Scatter {
  static constexpr int64_t kOwners = 128;
  int64_t table_rows, length, count;
  PassHandle pass;
  const T *indices, *dout;
  T* dtable;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t owner, const Team& team) const {
    for (int64_t row = 0; row < count; ++row) {
      const int64_t index = LabelRule{}.Read(indices, row, table_rows, pass);
      if (index % kOwners != owner) continue;
      ForOwn(team, 0, length,
             [&](int64_t i) { dtable[index * length + i] += dout[row * length + i]; });
    }
  }
};
CREMA_REAL_KERNEL(Scatter);

}  // namespace crema
