// The parts that a layer can play when a plan fuses layers (passes/fuse_chains.cc) or makes views
// of their blobs (passes/make_views.cc).
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "backend/convolution.h"
#include "backend/normalization.h"
#include "backend/pooling.h"
#include "ops/dense.h"

namespace crema {
namespace role {

// Heavy operations. Their weights are the filter or the matrix, and the bias if there is one.

struct Convolve {
  // The sizes, groups, window and engine for a bottom.
  std::function<ConvolutionSpec(const Tensor&)> geometry;
  bool bias = false;
  // If so, it is a deconvolution: the data gradient of that geometry.
  bool is_transposed = false;
};
struct Multiply {
  std::function<Dense(const Tensor&)> geometry;
  bool bias = false;
};

// The largest or the mean value of each window.
struct Pool {
  std::function<PoolingSpec(const Tensor&)> geometry;
};

// Per-element steps.

// Weights: a factor for each channel, and a bias if there is one.
struct ScaleChannels {
  bool bias;
  bool ignores_factors = false;
};
// Weights: a bias for each channel.
struct ShiftChannels {};
// Weights: the mean sum, the variance sum and the correction, and then those of its own scale.
struct Normalize {
  Statistics statistics;
  float eps, decay;
  Engine engine;
  std::optional<ScaleChannels> scale;
  bool spans_ranks = false;  // Whether the batch is that of all ranks together.
};
// One bottom times another that has a value for each image and channel, and perhaps plus a third.
struct Gate {
  int values, gate;
  std::optional<int> addend;
};
// The sum of two bottoms.
struct Add {};
struct Activate {
  std::shared_ptr<const Activation> activation;
};
// PReLU. Weights: a slope for each channel, or one for all.
struct RectifyChannels {};

// Layers that only move values, and so need not run if their blobs can share memory.

struct Join {
  int64_t axis;
};
struct Cut {
  int64_t axis;
};
// Each top has the bottom's values, in the same order of memory.
struct Alias {};

}  // namespace role

using Role =
    std::variant<std::monostate, role::Convolve, role::Multiply, role::Pool, role::ScaleChannels,
                 role::ShiftChannels, role::Normalize, role::Gate, role::Add, role::Activate,
                 role::RectifyChannels, role::Join, role::Cut, role::Alias>;

// Whether `role` is one of `Kinds`.
template <class... Kinds>
bool IsAnyOf(const Role& role) {
  return (std::holds_alternative<Kinds>(role) || ...);
}

}  // namespace crema
