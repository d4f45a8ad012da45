#pragma once

#include <cstdint>

#include "backend/pointwise.h"

namespace crema::cpu {

class Tail;

// What a kernel does to a sum on its way to memory: rectify(scale·sum + bias + addend).
// Null parts are left out.
struct Epilogue {
  const float* scale = nullptr;   // One for each channel.
  const float* bias = nullptr;    // One for each channel.
  const float* addend = nullptr;  // Laid out like the result. To accumulate, pass the result.
  const float* slopes = nullptr;  // One for each channel, in place of the rectifier's.
  Rectifier rectifier;
  // The stages that do not fit this form. The kernel's caller runs them on each finished block.
  const Tail* tail = nullptr;

  bool rectifies() const { return slopes || rectifier.slope != 1; }
  bool empty() const { return !scale && !bias && !addend && !rectifies() && !rectifier.clamps(); }

  // Returns the epilogue for the part of the result that starts `offset` values in, at `channel`.
  Epilogue From(int64_t offset, int64_t channel) const {
    const auto moved = [](const float* data, int64_t by) { return data ? data + by : nullptr; };
    return {moved(scale, channel),
            moved(bias, channel),
            moved(addend, offset),
            moved(slopes, channel),
            rectifier,
            tail};
  }
};

}  // namespace crema::cpu
