#pragma once

#include <array>
#include <cstdint>

#include "backend/cpu/matrix/strided_index.h"
#include "backend/cpu/thread_pool.h"
#include "backend/cpu/window/sweep.h"
#include "backend/pointwise.h"

namespace crema::cpu {

// One sweep for each of depth, height and width.
using Sweep3 = std::array<Sweep, 3>;

// The source images of a window, with as wide a border of zeros as its taps reach. In them every
// tap is a fixed distance from its pixel, so the im2col matrix is a MatrixLayout.
class PaddedImages {
 public:
  // With `always_copies` there is a copy even if it needs no border.
  PaddedImages(const Window& window, Direction direction, const FeatureMaps& maps,
               bool always_copies = false);

  // In floats. It is zero if there is no copy.
  int64_t copy_size() const { return copies_ ? maps_.batch * strides_[0] * padded_[0] : 0; }
  // Returns the padded images: `images` themselves, or `copy` once it is filled. They go into the
  // copy through the prologue.
  const float* Pad(ThreadPool& pool, const float* images, float* copy, Stages prologue = {}) const;

  // A row for each target of the sweeps, and a column for each tap and channel of one group. Its
  // offsets count from Origin.
  MatrixLayout Unfolded(const Sweep3& sweeps, int64_t groups) const;
  int64_t Origin(const Sweep3& sweeps) const;

 private:
  FeatureMaps maps_;
  bool copies_;
  std::array<int64_t, 3> size_, before_, padded_, strides_;
};

}  // namespace crema::cpu
