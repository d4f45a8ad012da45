#include "graph/layer_registry.h"
#include "layers/sampling/sampler.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// y(pixel) = image(pixel + flow), for a flow (N, 2, H, W) whose first channel runs along x.
class FlowWarpLayer final : public SimpleLayer {
 public:
  explicit FlowWarpLayer(const LayerConfig& config)
      : fill_(config.Get<proto::FlowWarpParameter>().fill_value() == proto::FlowWarpParameter::ZERO
                  ? 0
                  : NAN) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    RequireImages(x);
    Require(bottoms[1] == x.With(1, 2), "the flow needs the shape ", x.With(1, 2), ", but is ",
            bottoms[1]);
    return {{x}};
  }

  Traits traits(std::span<const Shape>) const override { return {.backward_tops = Reads::kNone}; }

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() { SamplerOf<T>(f).Forward(f.tops[0].as<T>()); });
  }

  void Backward(const Frame& f) const override {
    const Destination dx = Cleared(f.device, f.bottom_diffs[0], f.bottoms[0].bytes());
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      SamplerOf<T>(f).Backward(f.top_diffs[0].as<T>(), dx.as<T>().data, f.bottom_diffs[1].as<T>());
    });
  }

 private:
  template <class T>
  ImageSampler<T> SamplerOf(const Frame& f) const {
    const Shape& x = f.bottoms[0].shape;
    const int height = static_cast<int>(x[2]), width = static_cast<int>(x[3]);
    const Window window{.height = {height, height}, .width = {width, width}};
    return {f.device,
            {x[0], x[1], 1, window, Border::kRepeats, /*is_x_first=*/true, fill_},
            f.bottoms[0].as<T>(),
            f.bottoms[1].as<T>()};
  }

  float fill_;
};

}  // namespace

void RegisterFlowWarpLayer(LayerRegistry& registry) { registry.Add<FlowWarpLayer>("FlowWarp"); }

}  // namespace crema
