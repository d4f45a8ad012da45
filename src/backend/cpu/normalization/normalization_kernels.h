// The sweeps of a normalization over some rows of a channels-last tensor. Arrays with a value for
// each channel are accessed in whole vectors.
#pragma once

#include <cstdint>

#include "backend/cpu/partition.h"
#include "core/tensor.h"

namespace crema::cpu {

// y = min(rectify(gain·(x - mean) + bias + residual), ceiling)
struct ChannelMap {
  int64_t channels;
  int64_t x_stride, y_stride, residual_stride;  // The gradients have the same strides.
  const float *mean, *gain, *bias;
  float slope, ceiling;
};

// Two running sums for each channel.
struct ChannelSums {
  float *first, *second;
};

// Adds Σ(x - mean) and Σ(x - mean)².
void AddDeviations(Range rows, const ChannelMap& map, const float* x, ChannelSums sums);

// Computes y as ChannelMap describes. `residual` may be null.
void Normalize(Range rows, const ChannelMap& map, const float* x, const float* residual, float* y);

// The operands that give g, the gradient before the rectifier, which is dy scaled according to the
// sign of y. Without a residual, `y` may be null: its sign is then recomputed from x, which saves
// reading it.
struct RectifiedGradient {
  const float *x, *y, *dy;
};

// Adds Σg and Σg·(x - mean), and writes g to `copy` unless that is null.
void AddGradients(Range rows, const ChannelMap& map, const RectifiedGradient& gradient,
                  Sink<float> copy, ChannelSums sums);

// dx = gain·g + offset + tilt·(x - mean)
void Denormalize(Range rows, const ChannelMap& map, const RectifiedGradient& gradient,
                 const float* offset, const float* tilt, Sink<float> dx);

}  // namespace crema::cpu
