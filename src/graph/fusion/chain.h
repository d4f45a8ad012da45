#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/operation.h"
#include "graph/traits.h"

namespace crema {

// One layer of a chain, with the indices of its operands among those of the fused node.
struct Link {
  Role role;
  int first_weight = 0;
  std::optional<int> gate, addend;  // Indices of bottoms.

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&role);
  }
};

// Layers that run as one step: epilogue(head(prologue(x))), where x is the first bottom. The
// prologue and the epilogue are per-element layers. The head is a heavy operation, or a
// normalization that trains. A chain of per-element layers alone has no head. A single layer may be
// a chain too. The head's weights come first among the step's weights.
struct Chain final : OperationDescriptor {
  std::vector<Link> prologue;
  std::optional<Link> head;
  std::vector<Link> epilogue;

  // Returns a chain of one layer with this role. The layer's first bottom must be x.
  static Chain Of(const Role& role, bool backward);

  // Whether the head is a normalization or a Scale, whose kernels do the whole chain's Backward.
  bool normalizes() const {
    return head && IsAnyOf<role::Normalize, role::ScaleChannels>(head->role);
  }
  // Returns the activation that ends the chain, or null.
  const Activation* activation() const;

  Traits traits() const;
  std::unique_ptr<Operation> Prepare(const Frame& frame) const override;
};

// Chain::Prepare calls one of these. Each operation copies what it needs from the chain.
std::unique_ptr<Operation> PrepareConvolutionChain(const Chain& chain, const Frame& frame);
std::unique_ptr<Operation> PrepareProductChain(const Chain& chain, const Frame& frame);
std::unique_ptr<Operation> PrepareNormalizationChain(const Chain& chain, const Frame& frame);

// Whether a normalization's Backward reads the ReLU's signs from the top. If not, it recomputes
// them from the bottom.
bool NormalizationReadsTop(const Chain& chain);

}  // namespace crema
