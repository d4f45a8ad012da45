#include "graph/layer_registry.h"
#include "io/proto/stored_blob.h"
#include "ops/copy.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// The top is a learned blob.
class ParameterLayer final : public SimpleLayer {
 public:
  explicit ParameterLayer(const LayerConfig& config)
      : shape_(ShapeOf(config.Get<proto::ParameterParameter>().shape())) {
    config.RequireBottoms(0, 0);
    config.RequireTops(1, 1);
    RequireField(shape_.count() > 0, "shape", shape_, " is empty");
  }

  Signature Infer(std::span<const Shape>) const override {
    return {{shape_}, {{shape_, Filler()}}};
  }
  Traits traits(std::span<const Shape>) const override { return {.backward_tops = Reads::kNone}; }

  void Forward(const Frame& f) const override { Copy(f.device, f.weights[0], f.tops[0]); }
  void Backward(const Frame& f) const override { Copy(f.device, f.top_diffs[0], f.weight_diff(0)); }

 private:
  Shape shape_;
};

}  // namespace

void RegisterParameterLayer(LayerRegistry& registry) { registry.Add<ParameterLayer>("Parameter"); }

}  // namespace crema
