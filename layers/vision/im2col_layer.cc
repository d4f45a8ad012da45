#include "backend/launch.h"
#include "backend/reference/convolution_kernel.h"
#include "graph/layer_registry.h"
#include "layers/vision/convolution_settings.h"

namespace crema {
namespace {

// Copies each window into the channels of one pixel: channel c·taps + t is tap t of channel c.
class Im2colLayer final : public SimpleLayer {
 public:
  explicit Im2colLayer(const LayerConfig& config) : settings_(config) { config.RequireOneToOne(); }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const ConvolutionSpec spec = settings_.Convolving({.shape = bottoms[0]}, 1, 1);
    return {{settings_.ImagesOf(bottoms).With(spec.fan_in(), spec.window, &WindowAxis::output)}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kNchw, Types::kReal, Reads::kNone, Reads::kNone};
  }

  void Forward(const Frame& f) const override {
    const ConvolutionSpec spec = settings_.Convolving(f.bottoms[0], 1, 1);
    VisitReal(spec.format.dtype, [&]<class T>() {
      ForEach(f.device, f.tops[0].count(),
              ImageToColumns<T>{spec.window, spec.input(), ColumnsOf(spec), f.bottoms[0].as<T>(),
                                f.tops[0].as<T>()});
    });
  }

  void Backward(const Frame& f) const override {
    const ConvolutionSpec spec = settings_.Convolving(f.bottoms[0], 1, 1);
    VisitReal(spec.format.dtype, [&]<class T>() {
      ForEach(f.device, f.bottoms[0].count(),
              ColumnsToImage<T>{spec.window, spec.input(), ColumnsOf(spec), f.top_diffs[0].as<T>(),
                                f.bottom_diffs[0].as<T>()},
              spec.window.taps());
    });
  }

 private:
  static FeatureMaps ColumnsOf(const ConvolutionSpec& spec) {
    FeatureMaps columns = spec.output();
    columns.channels = spec.fan_in();
    return columns;
  }

  ConvolutionSettings settings_;
};

}  // namespace

void RegisterIm2colLayer(LayerRegistry& registry) { registry.Add<Im2colLayer>("Im2col"); }

}  // namespace crema
