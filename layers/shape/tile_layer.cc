#include "graph/layer_registry.h"
#include "layers/shape/rearranging_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Joins `tiles` copies of the bottom along one axis.
class TileLayer final : public RearrangingLayer {
 public:
  explicit TileLayer(const LayerConfig& config)
      : axis_(config.Get<proto::TileParameter>().axis()),
        tiles_(FieldInRange("tiles", config.Get<proto::TileParameter>().tiles(), 1, 1 << 28)) {
    config.RequireOneToOne();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const int axis = bottoms[0].Axis(axis_);
    return {{bottoms[0].With(axis, bottoms[0][axis] * tiles_)}};
  }

  // Backward's sums can be too long for 16 bits.
  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kReal, Reads::kNone, Reads::kNone};
  }

 private:
  Views Match(const Tensor& bottom, const Tensor& top) const override {
    const int axis = bottom.shape.Axis(axis_);
    return {View(bottom).Repeat(axis, tiles_), View(top).Split(axis, tiles_)};
  }

  int axis_, tiles_;
};

}  // namespace

void RegisterTileLayer(LayerRegistry& registry) { registry.Add<TileLayer>("Tile"); }

}  // namespace crema
