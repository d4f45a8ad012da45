#pragma once

#include <memory>

#include "graph/chain.h"
#include "graph/layer.h"

namespace crema {

// The base of layers whose work, when they are not fused, is that of a chain of one.
class ChainLayer : public Layer {
 public:
  void Prepare(const Frame& frame) override { operation_->Prepare(frame); }
  void Forward(const Frame& frame) override { operation_->Forward(frame); }
  void Backward(const Frame& frame) override { operation_->Backward(frame); }
  void Recompute(const Frame& frame) override { operation_->Recompute(frame); }
  std::string method() const override { return operation_->method(); }
  int64_t multiply_adds() const override { return operation_->multiply_adds(); }
  Traits traits(std::span<const Shape> /*bottoms*/) const override { return traits_; }

 protected:
  // `role` is the layer's part in `chain`, or none if it may not join a longer one.
  void RunAs(const Chain& chain, Role role) {
    operation_ = chain.MakeOperation();
    traits_ = chain.traits();
    traits_.role = std::move(role);
  }

 private:
  std::unique_ptr<Operation> operation_;
  Traits traits_;
};

}  // namespace crema
