#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backend/cpu/matrix/strided_index.h"
#include "backend/cpu/thread_pool.h"
#include "backend/cpu/window/sweep.h"
#include "backend/pointwise.h"

namespace crema::cpu {

// One sweep for each of depth, height and width.
using Sweep3 = std::array<Sweep, 3>;

// Returns the stride's phases, which are all combinations of the three axes' sweeps. The forward
// direction has just one.
std::vector<Sweep3> Phases(const Window& window, Direction direction);

// Where the targets of one phase lie, in images whose pixels are `stride` apart.
struct TargetPixels {
  TargetPixels(const Window& window, Direction direction, const Sweep3& sweeps, int64_t batch,
               int64_t stride);

  StridedIndex offsets;  // Relative to `first`, which is the offset of the first target.
  int64_t first;
};

// The source images of a window, padded with zeros as far as its taps reach. In the padded images
// every tap is a fixed distance from its pixel, so the im2col matrix is a MatrixLayout.
class PaddedImages {
 public:
  // With `always_copies`, the images are copied even if they need no padding.
  PaddedImages(const Window& window, Direction direction, const FeatureMaps& maps,
               bool always_copies = false);

  // The number of values in the padded copy, or 0 if the images are used in place.
  int64_t copy_size() const { return copies_ ? maps_.batch * strides_[0] * padded_[0] : 0; }
  // Returns the padded images: `images` themselves, or `copy` once it is filled. The prologue is
  // applied only if a copy is made.
  const float* Pad(ThreadPool& pool, const float* images, float* copy, Stages prologue = {}) const;

  // Fills a copy of any type, and pads it with `border`. It calls copy_run(offset in the images,
  // count, to) to copy each run of adjacent values.
  template <class T, class CopyRun>
  void CopyRuns(ThreadPool& pool, T* copy, T border, const CopyRun& copy_run) const {
    const int64_t channels = maps_.channels, stride = maps_.stride();
    CopyRows(pool, copy, border, [&](int64_t from, T* to) {
      if (stride == channels) return copy_run(from, size_[2] * channels, to);
      for (int64_t x = 0; x < size_[2]; ++x)
        copy_run(from + x * stride, channels, to + x * channels);
    });
  }

  // Returns the im2col matrix, with a row for each target of the sweeps, and a column for each tap
  // and channel of one group. Its offsets are relative to Origin(sweeps).
  MatrixLayout Unfolded(const Sweep3& sweeps, int64_t groups) const;
  int64_t Origin(const Sweep3& sweeps) const;

 private:
  template <class T, class CopyRow>
  void CopyRows(ThreadPool& pool, T* copy, T border, const CopyRow& copy_row) const {
    ParallelFor(pool, maps_.batch * padded_[0] * padded_[1], strides_[1], [&](Range rows, int) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const int64_t slice = row / padded_[1], image = slice / padded_[0];
        const int64_t z = slice % padded_[0] - before_[0], y = row % padded_[1] - before_[1];
        T *to = copy + row * strides_[1], *end = to + strides_[1];
        if (z >= 0 && z < size_[0] && y >= 0 && y < size_[1]) {
          to = std::fill_n(to, before_[2] * maps_.channels, border);
          copy_row(((image * size_[0] + z) * size_[1] + y) * size_[2] * maps_.stride(), to);
          to += size_[2] * maps_.channels;
        }
        std::fill(to, end, border);
      }
    });
  }

  FeatureMaps maps_;
  bool copies_;
  std::array<int64_t, 3> size_, before_, padded_, strides_;
};

}  // namespace crema::cpu
