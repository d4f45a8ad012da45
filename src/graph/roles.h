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

// Heavy operations. Their weights are the filter or the matrix, and then the bias if there is one.

struct Convolve {
  // Returns the sizes, groups, window and engine for a given bottom.
  std::function<ConvolutionSpec(const Tensor&)> geometry;
  bool bias = false;
  // True for a deconvolution, which is the data gradient of the convolution in `geometry`.
  bool is_transposed = false;
};
// InnerProduct's matrix product.
struct Multiply {
  std::function<Dense(const Tensor&)> geometry;
  bool bias = false;
};

// Max or average pooling.
struct Pool {
  std::function<PoolingSpec(const Tensor&)> geometry;
};

// Per-element steps.

// Weights: a factor for each channel, and a bias if there is one.
struct ScaleChannels {
  bool bias;
  // BatchNorm's fix_gamma: the factors are stored, but 1 is used in their place.
  bool ignores_factors = false;
};
// Weights: a bias for each channel.
struct ShiftChannels {};
// Batch normalization. Weights: the mean sum, the variance sum and the correction that divides
// them, followed by those of `scale`, if it is set.
struct Normalize {
  Statistics statistics;
  float eps, decay;
  Engine engine;
  std::optional<ScaleChannels> scale;
  bool spans_ranks = false;  // Whether batch statistics cover all ranks (synchronized BN).
};
// values · gate + addend, as in a squeeze-and-excitation block. The gate has one value for each
// image and channel. The fields are indices of bottoms.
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

// Concat.
struct Join {
  int64_t axis;
};
// Slice.
struct Cut {
  int64_t axis;
};
// Each top has the bottom's values in the same memory order, as in Split and Reshape.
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
