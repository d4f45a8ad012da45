#include "graph/layer_registry.h"
#include "layers/spare.h"
#include "layers/vision/convolution_settings.h"
#include "ops/channels.h"
#include "ops/copy.h"

namespace crema {
namespace {

// A convolution run backwards: Forward is its data gradient, and Backward its forward pass. The
// filter is (channels, num_output / group, kernel).
class DeconvolutionLayer final : public Layer {
 public:
  explicit DeconvolutionLayer(const LayerConfig& config) : settings_(config) {
    config.RequireBottoms(1, LayerConfig::kAny);
    config.RequireTops(config.bottoms(), config.bottoms());
    if (settings_.message().has_depth_multiplier()) config.WarnIgnored("depth_multiplier");
  }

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
    return settings_.traits(bottoms[0]);
  }

  void Prepare(const Frame& f) override {
    spec_ = settings_.Deconvolving(f.bottoms[0]);
    spec_.keep_ties = f.keep_ties;
    spec_.data_gradient = true;
    spec_.filter_gradient = f.weight_diffs[0] != nullptr;
    op_ = PrepareConvolution(f.device, spec_);
    for (const Destination& dx : f.bottom_diffs) {
      if (dx && dx.accumulate) addend_.Resize(f.device, f.bottoms[0]);
    }
  }

  void Forward(const Frame& f) override {
    for (size_t i = 0; i < f.tops.size(); ++i) {
      const Tensor& y = f.tops[i];
      op_->BackwardData(f.bottoms[i].data, FilterOf(f), y);
      if (settings_.has_bias()) AddBias(f.device, {spec_.input()}, y, f.weights[1].data, y);
    }
  }

  void Backward(const Frame& f) override {
    for (size_t i = 0; i < f.tops.size(); ++i) {
      const Tensor& dy = f.top_diffs[i];
      if (settings_.has_bias()) SumBiasGradient(f.device, {spec_.input()}, f.weight_diff(1), dy);
      if (f.weight_diffs[0]) op_->BackwardFilter(dy.data, f.bottoms[i].data, f.weight_diffs[0]);
      const Destination dx = f.bottom_diffs[i];
      if (!dx) continue;
      op_->Forward(dy.data, FilterOf(f), nullptr, nullptr, dx.accumulate ? addend_.data : dx.data);
      if (dx.accumulate) Copy(f.device, addend_, dx);
    }
  }

  std::string method() const override { return op_->name(); }
  int64_t multiply_adds() const override { return spec_.output().count() * spec_.fan_in(); }

 private:
  Filter FilterOf(const Frame& f) {
    return {f.weights[0].data, nullptr, f.weights_version, cache_};
  }

  ConvolutionSettings settings_;
  ConvolutionSpec spec_;
  WeightCache cache_;
  std::unique_ptr<ConvolutionOp> op_;
  Spare addend_;  // A forward pass can only assign.
};

}  // namespace

void RegisterDeconvolutionLayer(LayerRegistry& registry) {
  registry.Add<DeconvolutionLayer>("Deconvolution");
}

}  // namespace crema
