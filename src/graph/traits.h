// What a layer declares about itself. The passes read this, and never a layer's type.
#pragma once

#include <climits>
#include <vector>

#include "graph/roles.h"

namespace crema {

enum class Layouts {
  kNchw,
  kAny,           // It takes what its bottoms come in.
  kChannelsLast,  // It takes any, but this is worth a conversion.
  kAnyToNchw,     // It takes what its bottoms come in, and its tops are in Caffe's order.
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
  // These bottoms get a gradient only if it can reach a weight, whatever force_backward says.
  std::vector<int> unforced_bottoms;

  // Channels-last bottoms and tops, and their diffs, may be strided. Only the CPU's plans make any.
  bool takes_strides = false;
  // The top may take the memory of this bottom, if nothing reads that afterwards.
  std::optional<int> overwrites;

  bool is_loss = false;           // The first top's loss weight is 1 by default.
  bool is_input = false;          // The caller may write and reshape the tops, which stay so.
  bool is_reshapable = false;     // They are the net's inputs, which the caller must write.
  bool updates_weights = false;   // Forward writes the weights that are not learned.
  bool rescales_weights = false;  // Forward writes the weights whose gradients are needed.

  bool runs_on_host = false;  // So Forward and Backward wait for the device.
  bool writes_files = false;
  bool spans_ranks = false;  // Every rank must run it.

  // A top tells which of several equal values in a bottom was chosen, as a pooling mask does.
  bool shows_ties = false;

  // Operation::Recompute is cheap, and needs only what Backward keeps anyway.
  bool is_recomputable = false;

  // The values of the bottoms decide the tops' shapes, through ChooseShapes. Infer gives the most
  // that they can be, unless they may grow. Such a layer has a plan to itself.
  bool chooses_shapes = false;
  bool may_grow = false;

  // Backward may leave the weights' gradients to Device::OnSideStream, if its frame allows. The
  // bottoms and the tops' diffs then live on until the next such step.
  bool uses_side_stream = false;

  Role role;
};

}  // namespace crema
