#pragma once

#include "core/random.h"

namespace crema {

// Draws successive numbers from a counter-based random sequence, for host code that does not know
// in advance how many it needs.
class Draws {
 public:
  explicit Draws(const Random& random) : random_(random) {}

  float Between(float low, float high) { return low + (high - low) * random_.Uniform(next_++); }
  bool Happens(float chance) { return random_.Uniform(next_++) < chance; }
  int64_t Below(int64_t count) { return static_cast<int64_t>(random_.Bits(next_++) % count); }

 private:
  Random random_;
  uint64_t next_ = 0;
};

}  // namespace crema
