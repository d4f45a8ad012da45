#pragma once

#include "graph/layer.h"
#include "ops/copy.h"

namespace crema {

// The base of layers whose top has the bottom's values, in the same order, in another shape.
class ReshapingLayer : public Layer {
 public:
  Traits traits(std::span<const Shape> /*bottoms*/) const override {
    return {Layouts::kNchw, Types::kAny, Reads::kNone, Reads::kNone};
  }

  void Forward(const Frame& f) override { Copy(f.device, f.bottoms[0], f.tops[0]); }
  void Backward(const Frame& f) override { Copy(f.device, f.top_diffs[0], f.bottom_diffs[0]); }

 protected:
  explicit ReshapingLayer(const LayerConfig& config) { config.RequireOneToOne(); }
};

}  // namespace crema
