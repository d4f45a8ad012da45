#include "graph/layer_registry.h"
#include "io/proto/stored_blob.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

// Tops that the caller fills, and may reshape.
class InputLayer final : public SimpleLayer {
 public:
  explicit InputLayer(const LayerConfig& config) {
    config.RequireBottoms(0, 0);
    config.RequireTops(1, LayerConfig::kAny);
    const auto& shapes = config.Get<proto::InputParameter>().shape();
    RequireField(shapes.size() == 1 || shapes.size() == config.tops(), "shape",
                 "must be given once, or once for each top");
    for (int i = 0; i < config.tops(); ++i) shapes_.push_back(ShapeOf(shapes[i % shapes.size()]));
  }

  Signature Infer(std::span<const Shape>) const override { return {shapes_}; }

  Traits traits(std::span<const Shape>) const override {
    return {.is_input = true, .is_net_input = true};
  }

  void Forward(const Frame&) const override {}

 private:
  std::vector<Shape> shapes_;
};

}  // namespace

void RegisterInputLayer(LayerRegistry& registry) { registry.Add<InputLayer>("Input"); }

}  // namespace crema
