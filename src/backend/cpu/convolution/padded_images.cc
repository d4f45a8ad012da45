#include "backend/cpu/convolution/padded_images.h"

#include <algorithm>

#include "backend/cpu/pointwise/stages.h"

namespace crema::cpu {

std::vector<Sweep3> Phases(const Window& window, Direction direction) {
  std::vector<Sweep3> phases;
  for (const Sweep& z : Sweeps(window.depth, direction)) {
    for (const Sweep& y : Sweeps(window.height, direction)) {
      for (const Sweep& x : Sweeps(window.width, direction)) phases.push_back({z, y, x});
    }
  }
  return phases;
}

TargetPixels::TargetPixels(const Window& window, Direction direction, const Sweep3& sweeps,
                           int64_t batch, int64_t stride) {
  const auto& [z, y, x] = sweeps;
  const int64_t row = stride * TargetCount(window.width, direction);
  const int64_t slice = row * TargetCount(window.height, direction);
  offsets = {{batch, slice * TargetCount(window.depth, direction)},
             {z.count, z.target_step * slice},
             {y.count, y.target_step * row},
             {x.count, x.target_step * stride}};
  first = offsets.size() > 0 ? z.target * slice + y.target * row + x.target * stride : 0;
}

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
  if (prologue.empty()) {
    CopyRuns(pool, copy, 0.0f, [&](int64_t from, int64_t count, float* to) {
      std::copy_n(images + from, count, to);
    });
  } else {
    CopyRows(pool, copy, 0.0f, [&](int64_t from, float* to) {
      ApplyToBlock(
          prologue, maps_,
          {{0, size_[2]}, {0, maps_.channels}, images + from, maps_.stride(), to, maps_.channels});
    });
  }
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
