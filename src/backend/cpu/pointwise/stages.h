// Runs lists of per-element stages on channels-last blocks that are small enough for the cache.
#pragma once

#include "backend/cpu/epilogue.h"
#include "backend/cpu/partition.h"

namespace crema::cpu {

// Some channels of some pixels, which are numbered on through the batch. The two pointers are to
// the first of those values, and may be equal.
struct Block {
  Range pixels, channels;
  const float* x;
  int64_t x_stride;
  float* y;
  int64_t y_stride;
};

// `maps` are those of the whole tensor. Their stride is not used.
void ApplyToBlock(Stages stages, const FeatureMaps& maps, Block block);

// A whole tensor, a block at a time, by all threads.
void ApplyToTensor(ThreadPool& pool, Stages stages, const PointwiseOperands& operands);

// Splits a heavy operation's epilogue in two. Its kernels do what they can of the first stage in
// their registers. The rest is the tail, which follows on each block while that is in the cache.
class Tail {
 public:
  Tail(Stages stages, const FeatureMaps& maps, float* result);
  Tail(const Tail&) = delete;
  Tail& operator=(const Tail&) = delete;

  // It points back here if any tail is left.
  const Epilogue& epilogue() const { return epilogue_; }

  // For `channels` values from `first`, in each of so many adjacent pixels of the result.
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
