#pragma once

#include "graph/fusion/chain.h"
#include "graph/layer.h"

namespace crema {

// The base of layers that run as a chain of one layer when they are not fused.
class ChainLayer : public Layer {
 public:
  Traits traits(std::span<const Shape> /*bottoms*/) const override { return TraitsOf(role()); }
  std::unique_ptr<Operation> Prepare(const Frame& frame) const override {
    return PrepareAs(role(), frame);
  }

  // Passing `backward` makes a normalization use its training kernels, which accept any layout.
  static std::unique_ptr<Operation> PrepareAs(const Role& role, const Frame& frame) {
    return Chain::Of(role, /*backward=*/true).Prepare(frame);
  }
  static Traits TraitsOf(const Role& role) {
    Traits traits = Chain::Of(role, /*backward=*/true).traits();
    traits.role = role;
    return traits;
  }

 private:
  virtual Role role() const = 0;
};

}  // namespace crema
