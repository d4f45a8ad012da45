// What a layer declares about itself. The passes read this, and never a layer's type.
#pragma once

#include <climits>
#include <vector>

#include "graph/roles.h"

namespace crema {

// The memory layouts that a layer accepts.
enum class Layouts {
  kNchw,
  kAny,           // Any layout. The tops get the layout of the bottoms.
  kChannelsLast,  // Any layout, but channels-last is worth a conversion.
  kAnyToNchw,     // Any layout for the bottoms, but the tops are always in Caffe's order.
};

// The element types that a layer accepts.
enum class Types {
  kReal,    // Float32, or float64 in a float64 net.
  kAny,     // 16-bit types too, if the bottoms already have one.
  kNarrow,  // Any type, but 16 bits are worth a conversion in a net that allows them.
};

enum class Reads { kNone, kFirst, kAll };

// The defaults are safe for any layer. Each departure lets the plan save time or memory.
struct Traits {
  Layouts layouts = Layouts::kNchw;
  Types types = Types::kReal;

  // The bottoms and tops that Backward reads, and that the plan must therefore keep.
  Reads backward_bottoms = Reads::kAll;
  Reads backward_tops = Reads::kAll;

  // Only this many bottoms, the first ones, have a gradient. Labels have none.
  int differentiable_bottoms = INT_MAX;
  // These bottoms get a gradient only if it can reach a weight, whatever force_backward says.
  std::vector<int> unforced_bottoms;

  // Whether channels-last bottoms and tops, and their diffs, may be strided views. Only the CPU's
  // plans make such views.
  bool takes_strides = false;
  // The index of a bottom that the top may overwrite in place, if nothing reads it afterwards.
  std::optional<int> overwrites;

  bool is_loss = false;  // The first top's loss weight is 1 by default.
  // The caller may write and reshape the tops. Their shapes persist.
  bool is_input = false;
  bool is_net_input = false;      // It is an Input layer, whose tops the caller must write.
  bool updates_weights = false;   // Forward writes the weights that are not learned (statistics).
  bool rescales_weights = false;  // Forward writes the weights whose gradients are needed.

  bool runs_on_host = false;  // Forward and Backward run on the host, so they wait for the device.
  bool writes_files = false;
  bool spans_ranks = false;  // The layer communicates with other ranks, so every rank must run it.

  // A top tells which of several equal values in a bottom was chosen, as a pooling mask does.
  bool shows_ties = false;

  // Operation::Recompute is cheap, and needs only what Backward keeps anyway.
  bool is_recomputable = false;

  // Whether the tops' shapes are known only at run time, from ChooseShapes. Infer gives their upper
  // bounds, unless `may_grow` is set too. Such a layer has a plan to itself.
  bool chooses_shapes = false;
  bool may_grow = false;

  // Backward may compute the weights' gradients through Device::OnSideStream, if its frame allows.
  // The plan then keeps the bottoms and the tops' diffs until the next such step.
  bool uses_side_stream = false;

  Role role;
};

}  // namespace crema
