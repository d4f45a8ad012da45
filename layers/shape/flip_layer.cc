#include "graph/layer_registry.h"
#include "layers/shape/rearranging_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Mirrors images left to right, top to bottom, or both.
class FlipLayer final : public RearrangingLayer {
 public:
  explicit FlipLayer(const LayerConfig& config) : settings_(config.Get<proto::FlipParameter>()) {
    config.RequireOneToOne();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Require(bottoms[0].num_axes() == 4, "the bottom needs four axes, but is ", bottoms[0]);
    return {{bottoms[0]}};
  }

 private:
  Views Match(const Tensor& bottom, const Tensor& top) const override {
    View flipped(bottom);
    if (settings_.flip_height()) flipped.Flip(2);
    if (settings_.flip_width()) flipped.Flip(3);
    return {flipped, View(top)};
  }

  proto::FlipParameter settings_;
};

}  // namespace

void RegisterFlipLayer(LayerRegistry& registry) { registry.Add<FlipLayer>("Flip"); }

}  // namespace crema
