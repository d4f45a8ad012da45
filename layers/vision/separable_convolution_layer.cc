#include "graph/layer_registry.h"
#include "layers/vision/convolution_settings.h"

namespace crema {
namespace {

class TwoConvolutions final : public Operation {
 public:
  TwoConvolutions(const Frame& f, ConvolutionSpec first, ConvolutionSpec second)
      : between_{{first.output().count()}, first.format.dtype},
        multiply_adds_(between_.shape.count() * (first.fan_in() + second.out_channels)) {
    first.keep_ties = second.keep_ties = f.keep_ties;
    first.data_gradient = f.bottom_diffs[0].data != nullptr;
    first.filter_gradient = f.weight_diffs[0] != nullptr;
    second.data_gradient = first.data_gradient || first.filter_gradient;
    second.filter_gradient = f.weight_diffs[1] != nullptr;
    second.bias = f.weights.size() > 2;
    first_ = PrepareConvolution(f.device, first);
    second_ = PrepareConvolution(f.device, second);
  }

  // The workspaces hold the first convolution's output, and its gradient.
  std::vector<Workspace> Workspaces(const Frame& /*f*/) const override {
    return {between_, {between_.shape, between_.dtype, Workspace::kBackward}};
  }

  void Forward(const Frame& f) override {
    const bool has_bias = f.weights.size() > 2;
    const PointwiseStage bias{.bias = has_bias ? f.weights[2].data : nullptr};
    first_->Forward(f.bottoms[0].data, FirstFilter(f), {}, {}, f.workspaces[0].data);
    second_->Forward(f.workspaces[0].data, SecondFilter(f), {}, {&bias, has_bias ? 1U : 0U},
                     f.tops[0].data);
  }

  void Backward(const Frame& f) override {
    const void* dy = f.top_diffs[0].data;
    const Tensor &between = f.workspaces[0], &between_diff = f.workspaces[1];
    if (f.weights.size() > 2 && f.weight_diffs[2]) second_->BackwardBias(dy, f.weight_diffs[2]);
    if (f.weight_diffs[1]) second_->BackwardFilter(between.data, dy, f.weight_diffs[1]);
    if (!f.weight_diffs[0] && !f.bottom_diffs[0]) return;
    second_->BackwardData(dy, SecondFilter(f), {}, between_diff);
    if (f.weight_diffs[0])
      first_->BackwardFilter(f.bottoms[0].data, between_diff.data, f.weight_diffs[0]);
    if (f.bottom_diffs[0])
      first_->BackwardData(between_diff.data, FirstFilter(f), {}, f.bottom_diffs[0]);
  }

  std::string method() const override { return first_->name() + ", " + second_->name(); }
  int64_t multiply_adds() const override { return multiply_adds_; }

 private:
  static Filter FirstFilter(const Frame& f) {
    return {f.weights[0].data, f.weights_version, *f.cache};
  }
  static Filter SecondFilter(const Frame& f) {
    return {f.weights[1].data, f.weights_version + 1, f.cache->second()};
  }

  Workspace between_;
  int64_t multiply_adds_;
  std::unique_ptr<ConvolutionOp> first_, second_;
};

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
    return settings_.Restrict({Layouts::kChannelsLast, Types::kNarrow, Reads::kAll, Reads::kNone},
                              bottoms);
  }

  std::unique_ptr<Operation> Prepare(const Frame& f) const override {
    const ConvolutionSpec first = Depthwise(f.bottoms[0]);
    return std::make_unique<TwoConvolutions>(f, first, Pointwise(first));
  }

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

  ConvolutionSettings settings_;
  int64_t multiplier_;
};

}  // namespace

void RegisterSeparableConvolutionLayer(LayerRegistry& registry) {
  registry.Add<SeparableConvolutionLayer>("SeparableConvolution");
}

}  // namespace crema
