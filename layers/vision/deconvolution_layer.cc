#include "graph/fusion/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/vision/convolution_settings.h"

namespace crema {
namespace {

// A convolution run backwards: Forward is its data gradient, and Backward its forward run. The
// filter is (channels, num_output / group, kernel).
class DeconvolutionLayer final : public ChainLayer {
 public:
  explicit DeconvolutionLayer(const LayerConfig& config) : settings_(config) {
    config.RequireBottoms(1, LayerConfig::kAny);
    config.RequireTops(config.bottoms(), config.bottoms());
    if (settings_.message().has_depth_multiplier()) config.WarnIgnored("depth_multiplier");
  }

  Purpose purpose() const override { return Purpose::kEnlarges; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Images images = settings_.ImagesOf(bottoms);
    const ConvolutionSpec spec = settings_.Deconvolving({.shape = bottoms[0]});
    const Shape y = images.With(spec.in_channels, spec.window, &WindowAxis::input);
    Signature signature{std::vector(bottoms.size(), y), {settings_.FilterOf(spec, images)}};
    settings_.AddBias(spec.in_channels, signature.weights);
    signature.multiply_adds = std::ssize(bottoms) * spec.output().count() * spec.fan_in();
    return signature;
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    return settings_.Restrict(ChainLayer::traits(bottoms), bottoms);
  }

 private:
  Role role() const override {
    return role::Convolve{[this](const Tensor& x) { return settings_.Deconvolving(x); },
                          settings_.has_bias(), /*is_transposed=*/true};
  }

  ConvolutionSettings settings_;
};

}  // namespace

void RegisterDeconvolutionLayer(LayerRegistry& registry) {
  registry.Add<DeconvolutionLayer>("Deconvolution");
}

}  // namespace crema
