#include "graph/fusion/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/vision/convolution_settings.h"

namespace crema {
namespace {

// y[o] = bias[o] + Σ w[o, c] ⋆ x[c], over the input channels c in the group of output o.
// Several bottoms of one shape each give a top, through the same weights.
class ConvolutionLayer : public ChainLayer {
 public:
  explicit ConvolutionLayer(const LayerConfig& config) : settings_(config) {
    config.RequireBottoms(1, LayerConfig::kAny);
    config.RequireTops(config.bottoms(), config.bottoms());
    if (settings_.message().has_depth_multiplier()) config.WarnIgnored("depth_multiplier");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Images images = settings_.ImagesOf(bottoms);
    const ConvolutionSpec spec = Geometry(settings_, {.shape = bottoms[0]});
    const Shape y = images.With(spec.out_channels, spec.window, &WindowAxis::output);
    Signature signature{std::vector(bottoms.size(), y), {settings_.FilterOf(spec, images)}};
    settings_.AddBias(spec.out_channels, signature.weights);
    signature.multiply_adds = std::ssize(bottoms) * spec.output().count() * spec.fan_in();
    return signature;
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    return settings_.Restrict(ChainLayer::traits(bottoms), bottoms);
  }

 private:
  Role role() const override {
    return role::Convolve{[this](const Tensor& x) { return Geometry(settings_, x); },
                          settings_.has_bias()};
  }

  virtual ConvolutionSpec Geometry(const ConvolutionSettings& settings, const Tensor& x) const {
    return settings.Convolving(x, settings.outputs(), settings.groups());
  }

  ConvolutionSettings settings_;
};

// One filter for each channel, whatever num_output and group say.
class DepthwiseLayer final : public ConvolutionLayer {
 public:
  using ConvolutionLayer::ConvolutionLayer;

 private:
  ConvolutionSpec Geometry(const ConvolutionSettings& settings, const Tensor& x) const override {
    const int channels = settings.ImagesOf(x.shape).channels();
    return settings.Convolving(x, channels, channels);
  }
};

}  // namespace

void RegisterConvolutionLayer(LayerRegistry& registry) {
  registry.Add<ConvolutionLayer>("Convolution");
  registry.Add<ConvolutionLayer>("DepthwiseConvolution");
  registry.Add<DepthwiseLayer>("ConvolutionDepthwise");
}

}  // namespace crema
