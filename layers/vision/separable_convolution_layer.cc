#include <array>

#include "graph/layer_registry.h"
#include "layers/spare.h"
#include "layers/vision/convolution_settings.h"

namespace crema {
namespace {

// A depthwise convolution with depth_multiplier filters for each channel, and then a pointwise one
// to num_output channels, with the bias.
class SeparableConvolutionLayer final : public Layer {
 public:
  explicit SeparableConvolutionLayer(const LayerConfig& config)
      : settings_(config),
        multiplier_(
            FieldInRange("depth_multiplier", settings_.message().depth_multiplier(), 1, INT_MAX)) {
    config.RequireOneToOne();
    RequireField(settings_.groups() == 1, "group", "must be 1, not ", settings_.groups());
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Images images = settings_.ImagesOf(bottoms);
    const ConvolutionSpec first = Depthwise({.shape = bottoms[0]}), second = Pointwise(first);
    Signature signature{{images.With(second.out_channels, second.window, &WindowAxis::output)},
                        {settings_.FilterOf(first, images), settings_.FilterOf(second, images)}};
    settings_.AddBias(second.out_channels, signature.weights);
    signature.multiply_adds =
        first.output().count() * first.fan_in() + second.output().count() * second.fan_in();
    return signature;
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    return settings_.traits(bottoms[0]);
  }

  void Prepare(const Frame& f) override {
    ConvolutionSpec first = Depthwise(f.bottoms[0]), second = Pointwise(first);
    first.keep_ties = second.keep_ties = f.keep_ties;
    first.data_gradient = f.bottom_diffs[0].data != nullptr;
    first.filter_gradient = f.weight_diffs[0] != nullptr;
    second.data_gradient = first.data_gradient || first.filter_gradient;
    second.filter_gradient = f.weight_diffs[1] != nullptr;
    second.bias = settings_.has_bias();
    ops_ = {PrepareConvolution(f.device, first), PrepareConvolution(f.device, second)};
    between_.Resize(f.device, {nullptr, {first.output().count()}, first.format.dtype});
    if (second.data_gradient) between_diff_.Resize(f.device, between_);
    multiply_adds_ = between_.count() * (first.fan_in() + second.out_channels);
  }

  void Forward(const Frame& f) override {
    const void* bias = settings_.has_bias() ? f.weights[2].data : nullptr;
    ops_[0]->Forward(f.bottoms[0].data, FilterOf(f, 0), nullptr, nullptr, between_.data);
    ops_[1]->Forward(between_.data, FilterOf(f, 1), bias, nullptr, f.tops[0].data);
  }

  void Backward(const Frame& f) override {
    const void* dy = f.top_diffs[0].data;
    if (settings_.has_bias() && f.weight_diffs[2]) ops_[1]->BackwardBias(dy, f.weight_diffs[2]);
    if (f.weight_diffs[1]) ops_[1]->BackwardFilter(between_.data, dy, f.weight_diffs[1]);
    if (!between_diff_.data) return;
    ops_[1]->BackwardData(dy, FilterOf(f, 1), between_diff_);
    if (f.weight_diffs[0])
      ops_[0]->BackwardFilter(f.bottoms[0].data, between_diff_.data, f.weight_diffs[0]);
    if (f.bottom_diffs[0])
      ops_[0]->BackwardData(between_diff_.data, FilterOf(f, 0), f.bottom_diffs[0]);
  }

  std::string method() const override { return ops_[0]->name() + ", " + ops_[1]->name(); }
  int64_t multiply_adds() const override { return multiply_adds_; }

 private:
  ConvolutionSpec Depthwise(const Tensor& x) const {
    const int channels = settings_.ImagesOf(x.shape).channels();
    FieldInRange("depth_multiplier", multiplier_, 1, INT_MAX / channels);
    return settings_.Convolving(x, static_cast<int>(channels * multiplier_), channels);
  }

  ConvolutionSpec Pointwise(ConvolutionSpec spec) const {
    spec.in_channels = std::exchange(spec.out_channels, settings_.outputs());
    spec.groups = 1;
    for (WindowAxis* axis : {&spec.window.depth, &spec.window.height, &spec.window.width}) {
      *axis = {axis->output, axis->output};
    }
    return spec;
  }

  Filter FilterOf(const Frame& f, int stage) {
    return {f.weights[stage].data, nullptr, f.weights_version + stage, caches_[stage]};
  }

  ConvolutionSettings settings_;
  int64_t multiplier_, multiply_adds_ = 0;
  std::array<WeightCache, 2> caches_;
  std::array<std::unique_ptr<ConvolutionOp>, 2> ops_;
  Spare between_, between_diff_;
};

}  // namespace

void RegisterSeparableConvolutionLayer(LayerRegistry& registry) {
  registry.Add<SeparableConvolutionLayer>("SeparableConvolution");
}

}  // namespace crema
