#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/partition.h"
#include "backend/cpu/prefetch_queue.h"
#include "backend/cpu/window/sweep.h"

namespace crema::cpu {

// Pixels of one row that read through the same taps, so that a kernel needs no bounds checks.
// All distances are in floats.
struct PixelRun {
  static constexpr int kValuesPerAdvance = 96;

  struct Tap {
    int64_t source;  // The offset from the pixel's first source.
    int64_t index;   // The tap's index in the whole window.
  };

  int64_t pixels, channels;
  int64_t target, target_step;
  int64_t source, source_step;
  std::span<const Tap> taps;
  // Prefetches the next row. Advance it at least once for every kValuesPerAdvance target values.
  PrefetchQueue* ahead;
};

// Cuts a pooling or a depthwise convolution over channels-last images into PixelRuns. See sweep.h
// for what sources and targets are.
class Stencil {
 public:
  Stencil(const Window& window, Direction direction, const FeatureMaps& input,
          const FeatureMaps& output, int threads);

  // The number of rows of targets in one image, and about how many values each row touches.
  int64_t rows() const { return std::ssize(depth_) * std::ssize(height_); }
  int64_t row_cost() const { return row_cost_; }

  // Calls visit(run) for the runs in these rows, which are numbered consecutively across the batch.
  template <class Visit>
  void ForEachRun(Range rows, int thread, const float* source, const float* target,
                  const Visit& visit) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Row place = Locate(row);
      PrefetchQueue ahead = Ahead(place, source, target);
      for (const Sweep& x : width_) visit(Run(place, x, thread, ahead));
    }
  }

 private:
  struct Row {
    const Sweep &z, &y;
    int64_t target, source;  // The pixel indices at which the row's targets and sources begin.
  };

  Row Locate(int64_t row) const;
  PixelRun Run(const Row& row, const Sweep& x, int thread, PrefetchQueue& ahead);
  PrefetchQueue Ahead(const Row& row, const float* source, const float* target) const;

  Window window_;
  Direction direction_;
  int64_t channels_, source_stride_, target_stride_, row_cost_;
  bool prefetches_;
  std::vector<Sweep> depth_, height_;  // One sweep for each target along the axis.
  std::vector<Sweep> width_;
  int64_t taps_per_thread_;
  std::vector<PixelRun::Tap> taps_;
};

}  // namespace crema::cpu
