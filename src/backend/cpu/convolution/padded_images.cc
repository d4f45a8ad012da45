#include "backend/cpu/convolution/padded_images.h"

#include <algorithm>

#include "backend/cpu/pointwise/stages.h"

namespace crema::cpu {

PaddedImages::PaddedImages(const Window& window, Direction direction, const FeatureMaps& maps,
                           bool always_copies)
    : maps_(maps) {
  const WindowAxis* axes[] = {&window.depth, &window.height, &window.width};
  for (int axis = 2; axis >= 0; --axis) {
    size_[axis] = SourceCount(*axes[axis], direction);
    int64_t lowest = 0, highest = size_[axis] - 1;
    for (const Sweep& sweep : Sweeps(*axes[axis], direction)) {
      if (sweep.count == 0 || sweep.taps == 0) continue;
      const int64_t reach = int64_t{sweep.taps - 1} * sweep.reach;
      const int64_t last = sweep.source + int64_t{sweep.count - 1} * sweep.source_step;
      lowest = std::min(lowest, sweep.source + std::min<int64_t>(reach, 0));
      highest = std::max(highest, last + std::max<int64_t>(reach, 0));
    }
    before_[axis] = -lowest;
    padded_[axis] = highest - lowest + 1;
  }
  copies_ = always_copies || size_ != padded_;
  int64_t stride = copies_ ? maps.channels : maps.stride();
  for (int axis = 2; axis >= 0; --axis) {
    strides_[axis] = stride;
    stride *= padded_[axis];
  }
}

const float* PaddedImages::Pad(ThreadPool& pool, const float* images, float* copy,
                               Stages prologue) const {
  if (!copies_) return images;
  const int64_t channels = maps_.channels, stride = maps_.stride(), width = size_[2];
  const auto copy_row = [&](const float* from, float* to) {
    if (!prologue.empty()) {
      ApplyToBlock(prologue, maps_, {{0, width}, {0, channels}, from, stride, to, channels});
    } else if (stride == channels) {
      std::copy_n(from, width * channels, to);
    } else {
      for (int64_t x = 0; x < width; ++x)
        std::copy_n(from + x * stride, channels, to + x * channels);
    }
  };
  ParallelFor(pool, maps_.batch * padded_[0] * padded_[1], strides_[1], [&](Range rows, int) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t slice = row / padded_[1], image = slice / padded_[0];
      const int64_t z = slice % padded_[0] - before_[0], y = row % padded_[1] - before_[1];
      float *to = copy + row * strides_[1], *end = to + strides_[1];
      if (z >= 0 && z < size_[0] && y >= 0 && y < size_[1]) {
        to = std::fill_n(to, before_[2] * channels, 0.0f);
        copy_row(images + ((image * size_[0] + z) * size_[1] + y) * width * stride, to);
        to += width * channels;
      }
      std::fill(to, end, 0.0f);
    }
  });
  return copy;
}

MatrixLayout PaddedImages::Unfolded(const Sweep3& sweeps, int64_t groups) const {
  const auto pixels = [&](int axis) -> StridedIndex::Axis {
    return {sweeps[axis].count, sweeps[axis].source_step * strides_[axis]};
  };
  const auto taps = [&](int axis) -> StridedIndex::Axis {
    return {sweeps[axis].taps, sweeps[axis].reach * strides_[axis]};
  };
  return {{{maps_.batch, strides_[0] * padded_[0]}, pixels(0), pixels(1), pixels(2)},
          {taps(0), taps(1), taps(2), {maps_.channels / groups, 1}},
          maps_.channels / groups};
}

int64_t PaddedImages::Origin(const Sweep3& sweeps) const {
  int64_t origin = 0;
  for (int axis = 0; axis < 3; ++axis) {
    if (sweeps[axis].count == 0 || sweeps[axis].taps == 0) return 0;
    origin += (sweeps[axis].source + before_[axis]) * strides_[axis];
  }
  return origin;
}

}  // namespace crema::cpu
