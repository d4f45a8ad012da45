#pragma once

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "core/random.h"

namespace crema {

// Returns a permutation of 0 to count - 1 that depends only on `random`.
inline std::vector<int64_t> Shuffled(int64_t count, const Random& random) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[random.Bits(i) % (i + 1)]);
  return order;
}

// Cycles through `count` items endlessly, with a new shuffle for each epoch.
class EpochOrder {
 public:
  // Returns the item at position `serial`, which counts from 0 across all epochs.
  int64_t At(uint64_t serial, int64_t count, const Random& random) {
    // Data layers fork `random` by each record's serial number. Complementing the epoch's number
    // keeps its branch apart from those.
    const Random of_epoch = random.Fork(~(serial / count));
    if (std::ssize(order_) != count || of_epoch.Bits(0) != drawn_with_) {
      order_ = Shuffled(count, of_epoch);
      drawn_with_ = of_epoch.Bits(0);
    }
    return order_[serial % count];
  }

 private:
  uint64_t drawn_with_ = 0;
  std::vector<int64_t> order_;
};

}  // namespace crema
