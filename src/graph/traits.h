// What a layer declares about itself. The passes read this, and never a layer's type.
#pragma once

#include <climits>
#include <functional>
#include <optional>
#include <variant>

#include "backend/convolution.h"
#include "backend/normalization.h"

namespace crema {

// The parts that a layer can play in a fused chain (chain.h).
namespace role {

// Weights: the filter, and the bias if there is one.
struct Convolve {
  // The sizes, groups, window and engine for a bottom.
  std::function<ConvolutionSpec(const Tensor&)> geometry;
  bool bias = false;
};
// Weights: a factor for each channel, and a bias if there is one.
struct ScaleChannels {
  bool bias;
  bool ignores_factors = false;
};
// Weights: the mean sum, the variance sum and the correction, and then those of its own scale.
struct Normalize {
  Statistics statistics;
  float eps, decay;
  Engine engine;
  std::optional<ScaleChannels> scale;
  bool spans_ranks = false;  // Whether the batch is that of all ranks together.
};
// The sum of two bottoms.
struct Add {};
struct Rectify {
  float slope;  // Never negative.
};

}  // namespace role

// In the order they stand in a chain.
using Role = std::variant<std::monostate, role::Convolve, role::Normalize, role::ScaleChannels,
                          role::Add, role::Rectify>;

enum class Layouts {
  kNchw,
  kAny,           // It takes what its bottoms come in.
  kChannelsLast,  // It takes any, but this is worth a conversion.
};

enum class Types {
  kReal,    // Float32, or float64 in a float64 net.
  kAny,     // 16 bits too, if that is what its bottoms come in.
  kNarrow,  // It takes any, but 16 bits are worth a conversion in a net that allows them.
};

enum class Reads { kNone, kFirst, kAll };

// The defaults are right for any layer. Each departure lets the plan save time or memory.
struct Traits {
  Layouts layouts = Layouts::kNchw;
  Types types = Types::kReal;

  // What must be kept for Backward.
  Reads backward_bottoms = Reads::kAll;
  Reads backward_tops = Reads::kAll;

  // Only this many bottoms, the first ones, have a gradient. Labels have none.
  int differentiable_bottoms = INT_MAX;

  bool is_loss = false;          // The first top's loss weight is 1 by default.
  bool is_input = false;         // The caller may write the tops, which keep their values.
  bool is_reshapable = false;    // And may reshape them.
  bool updates_weights = false;  // Forward writes the weights that are not learned.

  bool runs_on_host = false;  // So Forward and Backward wait for the device.
  bool writes_files = false;
  bool spans_ranks = false;  // Every rank must run it.

  // A top tells which of several equal values in a bottom was chosen, as a pooling mask does.
  bool shows_ties = false;

  // Operation::Recompute is cheap, and needs only what Backward keeps anyway.
  bool is_recomputable = false;

  // The values of the bottoms decide the tops' shapes, through ChooseShapes. Infer gives the most
  // that they can be, unless they may grow.
  bool chooses_shapes = false;
  bool may_grow = false;

  // Backward may leave the weights' gradients to Device::OnSideStream, if its frame allows. The
  // bottoms and the tops' diffs then live on until the next such step.
  bool uses_side_stream = false;

  Role role;
};

}  // namespace crema
