#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/operation.h"
#include "graph/traits.h"

namespace crema {

// One layer of a chain, and where its operands are among those of the whole.
struct Link {
  Role role;
  int first_weight = 0;
  std::optional<int> gate, addend;  // Bottoms.

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&role);
  }
};

// Layers that run as one step: epilogue(head(prologue(x))), where x is the first bottom. The
// prologue and the epilogue are per-element steps. The head is a heavy operation, or a
// normalization that trains; a run of per-element layers has none. A lone layer may be a chain of
// one. The head's weights are the first.
struct Chain final : OperationDescriptor {
  std::vector<Link> prologue;
  std::optional<Link> head;
  std::vector<Link> epilogue;

  // The chain that begins with this layer, whose first bottom must be x.
  static Chain Of(const Role& role, bool backward);

  // Whether its head is a normalization, which has its own backward run.
  bool normalizes() const {
    return head && IsAnyOf<role::Normalize, role::ScaleChannels>(head->role);
  }
  // The activation that ends it, if any.
  const Activation* activation() const;

  Traits traits() const;
  std::unique_ptr<Operation> Prepare(const Frame& frame) const override;
};

// The operations behind Prepare. Each copies what it needs of the chain.
std::unique_ptr<Operation> PrepareConvolutionChain(const Chain& chain, const Frame& frame);
std::unique_ptr<Operation> PrepareProductChain(const Chain& chain, const Frame& frame);
std::unique_ptr<Operation> PrepareNormalizationChain(const Chain& chain, const Frame& frame);

// Whether a normalization's Backward takes the rectifier's signs from the top. If not, it works
// them out again.
bool NormalizationReadsTop(const Chain& chain);

}  // namespace crema
