#pragma once

#include "core/random.h"

namespace crema {

// One draw after another from a counter-based sequence, for host code that needs an unknown number.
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
