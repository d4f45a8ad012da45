// Runs lists of per-element stages on channels-last blocks that are small enough for the cache.
#pragma once

#include "backend/cpu/epilogue.h"
#include "backend/cpu/partition.h"

namespace crema::cpu {

// A range of channels of a range of pixels, which are numbered consecutively across the batch. `x`
// and `y` point to the block's first value, and may be equal.
struct Block {
  Range pixels, channels;
  const float* x;
  int64_t x_stride;
  float* y;
  int64_t y_stride;
};

// `maps` are those of the whole tensor. Their stride is not used.
void ApplyToBlock(Stages stages, const FeatureMaps& maps, Block block);

// Applies the stages to a whole tensor, a block at a time, on all threads.
void ApplyToTensor(ThreadPool& pool, Stages stages, const PointwiseOperands& operands);

// Splits a heavy operation's epilogue in two. The operation's kernels do what they can of the first
// stage in registers. The rest is the tail, which runs on each block while it is still in the
// cache.
class Tail {
 public:
  Tail(Stages stages, const FeatureMaps& maps, float* result);
  Tail(const Tail&) = delete;
  Tail& operator=(const Tail&) = delete;

  // Returns the kernels' part. Its `tail` points to this object if any work is left over.
  const Epilogue& epilogue() const { return epilogue_; }

  // Runs the tail in place on a block of the result that begins at `first`, and has `channels`
  // values in each of `pixels` adjacent pixels.
  void Apply(float* first, int64_t pixels, int64_t channels) const;
  int64_t stride() const { return maps_.stride(); }

 private:
  FeatureMaps maps_;
  float* result_;
  Epilogue epilogue_;
  PointwiseStage rest_of_first_;
  Stages later_;
};

}  // namespace crema::cpu
