#pragma once

#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/activation/activation_kernel.h"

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

// A whole layer, from a function of activation_kernel.h and one that reads its settings.
template <class Function, Function (*kRead)(const LayerConfig&)>
class ActivationLayer final : public MapLayer {
 public:
  explicit ActivationLayer(const LayerConfig& config)
      : MapLayer(config), function_(kRead(config)) {}

  Traits traits(std::span<const Shape> /*bottoms*/) const override {
    return Function::kSlopeFromTop ? MapTraits(Reads::kNone, Reads::kAll)
                                   : MapTraits(Reads::kAll, Reads::kNone);
  }

  void Forward(const Frame& f) override { Map(f.device, function_, f.tops[0], f.bottoms[0]); }

  void Backward(const Frame& f) override {
    Map(f.device, GradientOf<Function>{function_}, f.bottom_diffs[0], f.top_diffs[0],
        Function::kSlopeFromTop ? f.tops[0] : f.bottoms[0]);
  }

 private:
  Function function_;
};

}  // namespace crema
