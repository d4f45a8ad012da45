#pragma once

#include <cmath>
#include <cstdint>

#include "core/host_device.h"

namespace crema {

// Counter-based random numbers: draw number i is a hash of the key and i (SplitMix64), so it is
// the same on any device, thread count and order of evaluation.
class Random {
 public:
  Random() = default;
  CREMA_HOST_DEVICE explicit Random(uint64_t seed) : key_(Mix(seed)) {}

  // Returns an independent sequence for each `branch`, such as a layer, a run or a record.
  CREMA_HOST_DEVICE Random Fork(uint64_t branch) const { return Random(Bits(branch)); }

  // Returns the same sequence, starting at draw number `count`.
  CREMA_HOST_DEVICE Random Skip(uint64_t count) const {
    Random later = *this;
    later.key_ += count * kStep;
    return later;
  }

  CREMA_HOST_DEVICE uint64_t Bits(uint64_t index) const { return Mix(key_ + (index + 1) * kStep); }

  // Returns a uniform number in [0, 1).
  CREMA_HOST_DEVICE float Uniform(uint64_t index) const { return Fraction(Bits(index) >> 40); }

  // Returns a normal number with mean 0 and variance 1, by the Box-Muller transform.
  CREMA_HOST_DEVICE float Gaussian(uint64_t index) const {
    const uint64_t bits = Bits(index);
    const float radius = std::sqrt(-2 * std::log(1 - Fraction(bits >> 40)));
    return radius * std::cos(6.2831853f * Fraction(bits & 0xffffff));
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

  CREMA_HOST_DEVICE static float Fraction(uint64_t bits24) {
    return static_cast<float>(static_cast<int32_t>(bits24)) * 0x1p-24f;
  }

  CREMA_HOST_DEVICE static uint64_t Mix(uint64_t z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  uint64_t key_ = 0;
};

}  // namespace crema
