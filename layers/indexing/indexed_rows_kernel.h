#pragma once

#include "backend/kernel.h"
#include "layers/classification/labels.h"

namespace crema {

template <class T>
struct Gather {
  int64_t table_rows, length;
  RunHandle run;
  const T *indices, *table;
  T* out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t index = LabelRule{}.Read(indices, row, table_rows, run);
    ForOwn(team, 0, length, [&](int64_t i) {
      out[row * length + i] = index == LabelRule::kSkipped ? 0 : table[index * length + i];
    });
  }
};
CREMA_REAL_KERNEL(Gather);

// Linked lists that let Scatter accumulate without atomics, and so deterministically. Row r of the
// table has one owner, r % kOwners, which adds to it in order. To spare the owners a search, the
// indices are cut into chunks, and each chunk has a list of each owner's indices. A link is a
// position in the chunk plus one, and 0 ends a list.
struct OwnerLists {
  static constexpr int64_t kChunk = 256, kOwners = 256;
  int64_t count;
  uint16_t* heads;  // (chunks, owners), all 0 at first.
  uint16_t* next;   // The link that follows each index.

  CREMA_HOST_DEVICE int64_t chunks() const { return (count + kChunk - 1) / kChunk; }
};

template <class T>
struct LinkIndices {
  OwnerLists lists;
  int64_t table_rows;
  RunHandle run;
  const T* indices;

  CREMA_HOST_DEVICE void operator()(int64_t chunk) const {
    const int64_t first = chunk * OwnerLists::kChunk;
    for (int64_t place = OwnerLists::kChunk; place-- > 0;) {
      if (first + place >= lists.count) continue;
      const int64_t index = LabelRule{}.Read(indices, first + place, table_rows, run);
      if (index == LabelRule::kSkipped) continue;
      uint16_t& head = lists.heads[chunk * OwnerLists::kOwners + index % OwnerLists::kOwners];
      lists.next[first + place] = head;
      head = static_cast<uint16_t>(place + 1);
    }
  }
};
CREMA_REAL_KERNEL(LinkIndices);

template <class T>
struct Scatter {
  OwnerLists lists;
  int64_t length;
  const T *indices, *dout;
  T* dtable;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t owner, const Team& team) const {
    for (int64_t chunk = 0; chunk < lists.chunks(); ++chunk) {
      for (int link = lists.heads[chunk * OwnerLists::kOwners + owner]; link != 0;) {
        const int64_t row = chunk * OwnerLists::kChunk + link - 1;
        T* sums = dtable + static_cast<int64_t>(indices[row]) * length;
        ForOwn(team, 0, length, [&](int64_t i) { sums[i] += dout[row * length + i]; });
        link = lists.next[row];
      }
    }
  }
};
CREMA_REAL_KERNEL(Scatter);

}  // namespace crema
