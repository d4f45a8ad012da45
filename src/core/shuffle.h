#pragma once

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "core/random.h"

namespace crema {

// 0 to count - 1, in an order that `random` alone decides.
inline std::vector<int64_t> Shuffled(int64_t count, const Random& random) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[random.Bits(i) % (i + 1)]);
  return order;
}

// Goes round and round `count` items, in a new order in each epoch.
class EpochOrder {
 public:
  // The item that comes after `serial` others.
  int64_t At(uint64_t serial, int64_t count, const Random& random) {
    // Records fork the same numbers by their serials, which count up from the other end.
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
