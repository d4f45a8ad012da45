#pragma once

#include <cmath>

#include "backend/kernel.h"
#include "ops/axis_rows.h"

namespace crema {

// The k largest values of each row, in descending order. As in Caffe, the later of two equal values
// comes first. NaN counts as infinity, so that it shows.
template <class T>
struct Ranking {
  AxisRows rows, results;
  int64_t k;
  const T* x;
  T *indices, *values;  // Either may be null.

  // Returns the sort key of value `i` in the row that begins at `in`.
  CREMA_HOST_DEVICE T Score(const T* in, int64_t i) const {
    return std::isnan(in[i * rows.inner]) ? T(INFINITY) : in[i * rows.inner];
  }

  CREMA_HOST_DEVICE void Put(int64_t row, int64_t place, int64_t index) const {
    const int64_t at = results.Start(row) + place * results.inner;
    if (indices) indices[at] = T(index);
    if (values) values[at] = x[rows.Start(row) + index * rows.inner];
  }
};

// Scans the row once for each of the k results. A whole team can share a scan, so this is the best
// method for a small k.
template <class T>
struct RankBySweeps {
  Ranking<T> ranking;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const T* in = ranking.x + ranking.rows.Start(row);
    T last = INFINITY;
    int64_t last_index = ranking.rows.length;
    for (int64_t place = 0; place < ranking.k; ++place) {
      T best = -INFINITY;
      int64_t index = -1;
      ForOwn(team, 0, ranking.rows.length, [&](int64_t i) {
        const T value = ranking.Score(in, i);
        if (value < best || value > last || (value == last && i >= last_index)) return;
        best = value;
        index = i;
      });
      last = team.Max(best);
      last_index = static_cast<int64_t>(team.Max(static_cast<double>(best == last ? index : -1)));
      if (team.rank() == 0) ranking.Put(row, place, last_index);
    }
  }
};
CREMA_REAL_KERNEL(RankBySweeps);

// Keeps the best k so far in a heap whose root is the worst of them, which costs n·log k.
template <class T>
struct RankByHeap {
  Ranking<T> ranking;
  int64_t* heaps;  // Room for k indices for each row.

  CREMA_HOST_DEVICE void operator()(int64_t row) const {
    const T* in = ranking.x + ranking.rows.Start(row);
    const int64_t k = ranking.k;
    int64_t* heap = heaps + row * k;
    const auto is_worse = [&](int64_t a, int64_t b) {
      const T first = ranking.Score(in, a), second = ranking.Score(in, b);
      return first < second || (first == second && a < b);
    };
    // Sifts `index` down from position `hole`, in a heap of `size` entries.
    const auto sink = [&](int64_t index, int64_t hole, int64_t size) {
      for (int64_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
        if (child + 1 < size && is_worse(heap[child + 1], heap[child])) ++child;
        if (!is_worse(heap[child], index)) break;
        heap[hole] = heap[child];
        hole = child;
      }
      heap[hole] = index;
    };
    for (int64_t i = k - 1; i >= 0; --i) sink(i, i, k);
    for (int64_t i = k; i < ranking.rows.length; ++i) {
      if (is_worse(heap[0], i)) sink(i, 0, k);
    }
    for (int64_t place = k - 1; place >= 0; --place) {
      ranking.Put(row, place, heap[0]);
      sink(heap[place], 0, place);
    }
  }
};
CREMA_REAL_KERNEL(RankByHeap);

}  // namespace crema
