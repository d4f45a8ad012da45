#pragma once

#include "graph/view_layer.h"

namespace crema {

// The base of layers whose top has the bottom's values, in the same order, in another shape.
class ReshapingLayer : public ViewLayer {
 protected:
  explicit ReshapingLayer(const LayerConfig& config) { config.RequireOneToOne(); }

 private:
  Role role() const override { return role::Alias{}; }
  bool keeps_axes() const override { return false; }
};

}  // namespace crema
