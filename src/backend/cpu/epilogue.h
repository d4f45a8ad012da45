#pragma once

#include <cstdint>

namespace crema::cpu {

// What a kernel does to a sum on its way to memory: rectify(scale·sum + bias + addend).
// Null parts are left out.
struct Epilogue {
  const float* scale = nullptr;   // One for each channel.
  const float* bias = nullptr;    // One for each channel.
  const float* addend = nullptr;  // Laid out like the result. It is the result, to accumulate.
  float slope = 1;

  bool empty() const { return !scale && !bias && !addend && slope == 1; }

  // The same for the part of the result that starts `offset` values in, at `channel`.
  Epilogue From(int64_t offset, int64_t channel) const {
    return {scale ? scale + channel : nullptr, bias ? bias + channel : nullptr,
            addend ? addend + offset : nullptr, slope};
  }
};

}  // namespace crema::cpu
