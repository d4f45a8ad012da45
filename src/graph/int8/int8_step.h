#pragma once

#include <optional>

#include "backend/int8.h"
#include "graph/fusion/chain.h"
#include "graph/graph.h"

namespace crema {

// Returns the node's geometry, if it is a convolution or an inner product that can run in int8.
std::optional<Int8ConvolutionSpec> Int8ProductOf(const Graph& graph, const Node& node);

// A step of an int8 plan: a chain with no prologue, whose head may also be a pooling.
struct Int8Step final : OperationDescriptor {
  Chain chain;
  Int8Codings codings;
  // `input` and `settings` are used only by a convolution or an inner product.
  Quantization input;
  std::shared_ptr<const Int8Settings> settings;

  std::unique_ptr<Operation> Prepare(const Frame& frame) const override;
};

}  // namespace crema
