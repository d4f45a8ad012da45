#pragma once

#include "backend/launch.h"
#include "graph/layer.h"

namespace crema {

// The base of layers that turn each value of one bottom into one value of one top.
class MapLayer : public Layer {
 public:
  Signature Infer(std::span<const Shape> bottoms) const override { return {{bottoms[0]}}; }

 protected:
  explicit MapLayer(const LayerConfig& config) { config.RequireOneToOne(); }

  // Traits for any format, given what Backward reads.
  static Traits MapTraits(Reads bottom, Reads top) {
    return {Layouts::kAny, Types::kAny, bottom, top};
  }
};

}  // namespace crema
