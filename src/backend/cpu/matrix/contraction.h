#pragma once

#include <cstdint>

#include "backend/cpu/cpu_device.h"
#include "backend/cpu/epilogue.h"
#include "backend/cpu/matrix/strided_index.h"
#include "backend/cpu/prefetch_queue.h"

namespace crema::cpu {

// c = epilogue(a·b), `batch` times over, blocked for the caches and divided among threads. The
// epilogue's channels are the columns, numbered consecutively across the batch's matrices. A
// Contraction allocates nothing, so it is cheap enough to build for a single call.
//
// A panel is a group of b's columns as wide as the register tile, and a strip is a group of a's
// rows.
class Contraction {
 public:
  struct Layouts {
    MatrixLayout a, b;
    StridedIndex c_rows;  // The columns of c are adjacent.
    int64_t c_batch_stride = 0;
    int64_t batch = 1;
  };

  // With `prepacked`, Run takes Pack's output as b. Otherwise Run packs b a block at a time.
  Contraction(CpuDevice& device, const Layouts& layouts, bool prepacked);

  // Both sizes are in floats. The packed form depends only on b's layout and the instruction set.
  int64_t packed_size() const { return layouts_.batch * panels_ * depth_ * width_; }
  int64_t workspace_size() const {
    return depth_parts_ == 1 ? 0 : layouts_.batch * depth_parts_ * rows_ * columns_;
  }

  void Pack(const float* b, float* packed) const;
  // A prologue is applied to a as it is read. The columns of a must then be adjacent. They are the
  // prologue's channels, numbered consecutively across the batch's matrices.
  void Run(const float* a, const float* b, const Epilogue& epilogue, float* c, float* workspace,
           Stages prologue = {}) const;

 private:
  // The part of one matrix's product that a thread works on.
  struct Task {
    Range rows, columns, depth;
    const float *a, *b;
    float* c;
    const StridedIndex& c_rows;
    Epilogue epilogue;
    float* workspace;
    Stages prologue;
    int64_t first_channel;  // The prologue's channel for the first column of a.
  };

  struct Panels {
    const float* data;
    int64_t row_stride, panel_stride;
  };

  void ChooseParts();
  Panels PanelsOf(const Task& task, Range columns, Range depth) const;
  const float* PanelAfter(const Task& task, int64_t column, Range columns, Range depth) const;
  PrefetchQueue NextStrip(const Task& task, Range rows, Range columns, Range depth) const;
  PrefetchQueue NextBlock(const Task& task, Range columns, Range depth) const;
  void MultiplyBlock(const Task& task, Range columns, Range depth) const;
  void ApplyPrologue(const Task& task, Range depth, std::span<int64_t> offsets, float* copy) const;
  void ApplyTail(const Task& task, Range columns, std::span<const int64_t> offsets) const;
  void AddPartials(const float* partials, const Epilogue& epilogue, float* c) const;

  int64_t packed_b_size() const;
  int64_t thread_size(bool has_prologue) const;

  CpuDevice& device_;
  ThreadPool& pool_;
  Layouts layouts_;
  int64_t rows_, columns_, depth_;
  int64_t width_, panels_;
  bool prepacked_, packs_a_, packs_b_;
  // Whether the matrices are narrow groups of the same pixels, which share cache lines. If so, each
  // strip of rows goes through all the matrices in turn.
  bool shares_lines_;
  int64_t block_depth_, block_columns_;
  int64_t row_parts_ = 1, column_parts_ = 1, depth_parts_ = 1;
};

}  // namespace crema::cpu
