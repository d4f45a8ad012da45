#include "backend/cpu/window/stencil.h"

namespace crema::cpu {
namespace {

constexpr int kTapsBetweenThreads = 8;  // Two cache lines of padding, against false sharing.
// Smaller tensors are probably still in the cache, and are not prefetched.
constexpr int64_t kCachedValues = 1 << 20;

std::vector<Sweep> SweepOfEachTarget(const WindowAxis& axis, Direction direction) {
  std::vector<Sweep> sweeps(TargetCount(axis, direction));
  for (Sweep sweep : ClippedSweeps(axis, direction)) {
    for (int i = std::exchange(sweep.count, 1); i > 0; --i) {
      sweeps[sweep.target] = sweep;
      sweep.target += sweep.target_step;
      sweep.source += sweep.source_step;
    }
  }
  return sweeps;
}

}  // namespace

Stencil::Stencil(const Window& window, Direction direction, const FeatureMaps& input,
                 const FeatureMaps& output, int threads)
    : window_(window),
      direction_(direction),
      channels_(input.channels),
      source_stride_((direction == Direction::kForward ? input : output).stride()),
      target_stride_((direction == Direction::kForward ? output : input).stride()),
      prefetches_(input.count() + output.count() > kCachedValues),
      depth_(SweepOfEachTarget(window.depth, direction)),
      height_(SweepOfEachTarget(window.height, direction)),
      width_(ClippedSweeps(window.width, direction)),
      taps_per_thread_(window.taps() + kTapsBetweenThreads),
      taps_(threads * taps_per_thread_) {
  row_cost_ = channels_ * (window.inputs() + window.outputs()) / std::max<int64_t>(rows(), 1);
}

Stencil::Row Stencil::Locate(int64_t row) const {
  const int64_t slice = row / std::ssize(height_), image = slice / std::ssize(depth_);
  const Sweep &z = depth_[slice % depth_.size()], &y = height_[row % height_.size()];
  const int64_t source_slice = image * SourceCount(window_.depth, direction_) + z.source;
  const int64_t source_row = source_slice * SourceCount(window_.height, direction_) + y.source;
  return {z, y, row * TargetCount(window_.width, direction_),
          source_row * SourceCount(window_.width, direction_)};
}

// Returns prefetches for the next row of targets, and for the rows of sources that it reads first.
PrefetchQueue Stencil::Ahead(const Row& row, const float* source, const float* target) const {
  PrefetchQueue ahead;
  if (!prefetches_) return ahead;
  const int64_t targets = TargetCount(window_.width, direction_) * target_stride_;
  const int64_t sources = SourceCount(window_.width, direction_) * source_stride_;
  const int64_t first_target = row.target * target_stride_ + targets;
  const int64_t lead = std::max((row.y.taps - 1) * row.y.reach, 0) + 1;
  const int64_t first_source = row.source * source_stride_ + lead * sources;
  ahead.Add(target, {first_target, first_target + targets});
  ahead.Add(source, {first_source, first_source + row.y.source_step * sources});
  ahead.SpreadOver(targets / PixelRun::kValuesPerAdvance);
  return ahead;
}

PixelRun Stencil::Run(const Row& row, const Sweep& x, int thread, PrefetchQueue& ahead) {
  const Sweep &z = row.z, &y = row.y;
  const int64_t height = SourceCount(window_.height, direction_);
  const int64_t width = SourceCount(window_.width, direction_);
  PixelRun::Tap* const first = taps_.data() + thread * taps_per_thread_;
  PixelRun::Tap* tap = first;
  for (int64_t k = 0; k < z.taps; ++k) {
    for (int64_t j = 0; j < y.taps; ++j) {
      const int64_t source = (k * z.reach * height + j * y.reach) * width;
      const int64_t line =
          (z.tap + k * z.tap_step) * window_.height.kernel + y.tap + j * y.tap_step;
      for (int64_t i = 0; i < x.taps; ++i) {
        *tap++ = {(source + i * x.reach) * source_stride_,
                  line * window_.width.kernel + x.tap + i * x.tap_step};
      }
    }
  }
  return {x.count,
          channels_,
          (row.target + x.target) * target_stride_,
          x.target_step * target_stride_,
          tap == first ? 0 : (row.source + x.source) * source_stride_,
          x.source_step * source_stride_,
          {first, tap},
          &ahead};
}

}  // namespace crema::cpu
