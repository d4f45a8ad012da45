#include "backend/launch.h"
#include "backend/reference/convolution_kernel.h"
#include "graph/layer_registry.h"
#include "layers/vision/convolution_settings.h"

namespace crema {
namespace {

// Copies each window into the channels of one pixel: channel c·taps + t is tap t of channel c.
class Im2colLayer final : public Layer {
 public:
  explicit Im2colLayer(const LayerConfig& config) : settings_(config) { config.RequireOneToOne(); }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const ConvolutionSpec spec = settings_.Convolving({.shape = bottoms[0]}, 1, 1);
    return {{settings_.ImagesOf(bottoms).With(spec.fan_in(), spec.window, &WindowAxis::output)}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kNchw, Types::kReal, Reads::kNone, Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    spec_ = settings_.Convolving(f.bottoms[0], 1, 1);
    columns_ = spec_.output();
    columns_.channels = spec_.fan_in();
  }

  void Forward(const Frame& f) override {
    VisitReal(spec_.format.dtype, [&]<class T>() {
      ForEach(f.device, columns_.count(),
              ImageToColumns<T>{spec_.window, spec_.input(), columns_, f.bottoms[0].as<T>(),
                                f.tops[0].as<T>()});
    });
  }

  void Backward(const Frame& f) override {
    VisitReal(spec_.format.dtype, [&]<class T>() {
      ForEach(f.device, spec_.input().count(),
              ColumnsToImage<T>{spec_.window, spec_.input(), columns_, f.top_diffs[0].as<T>(),
                                f.bottom_diffs[0].as<T>()},
              spec_.window.taps());
    });
  }

 private:
  ConvolutionSettings settings_;
  ConvolutionSpec spec_;
  FeatureMaps columns_{};
};

}  // namespace

void RegisterIm2colLayer(LayerRegistry& registry) { registry.Add<Im2colLayer>("Im2col"); }

}  // namespace crema
