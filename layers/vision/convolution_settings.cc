#include "layers/vision/convolution_settings.h"

#include "graph/engine_setting.h"

namespace crema {
namespace {

void RequireDivides(int groups, const Images& images) {
  RequireField(images.channels() % groups == 0, "group", groups, " does not divide the bottom's ",
               images.channels(), " channels");
}

}  // namespace

ConvolutionSettings::ConvolutionSettings(const LayerConfig& config)
    : message_(config.Get<proto::ConvolutionParameter>()),
      window_(WindowSettings::From(message_)),
      weight_filler_(message_.weight_filler(), "weight_filler"),
      bias_filler_(message_.bias_filler(), "bias_filler") {
  RequireField(window_.kernel.given(), "kernel_size", "is missing");
}

int ConvolutionSettings::outputs() const {
  return static_cast<int>(FieldInRange("num_output", message_.num_output(), 1, INT_MAX));
}

int ConvolutionSettings::groups() const {
  const uint32_t groups = message_.group();
  RequireField(groups > 0 && outputs() % groups == 0, "group", groups,
               " does not divide num_output ", outputs());
  return static_cast<int>(groups);
}

Images ConvolutionSettings::ImagesOf(const Shape& bottom) const {
  return {bottom, message_.axis(), message_.data_format() == proto::NHWC};
}

Images ConvolutionSettings::ImagesOf(std::span<const Shape> bottoms) const {
  for (const Shape& other : bottoms) {
    Require(other == bottoms[0], "its bottoms differ in shape: ", bottoms[0], " and ", other);
  }
  return ImagesOf(bottoms[0]);
}

ConvolutionSpec ConvolutionSettings::Convolving(const Tensor& bottom, int outputs,
                                                int groups) const {
  const Images images = ImagesOf(bottom.shape);
  RequireDivides(groups, images);
  return {images.batch(),
          images.channels(),
          outputs,
          groups,
          window_.Over(images.size(), Rounding::kTowardZero),
          images.FormatOf(bottom),
          EngineOf(message_.engine())};
}

ConvolutionSpec ConvolutionSettings::Deconvolving(const Tensor& bottom) const {
  const Images images = ImagesOf(bottom.shape);
  RequireDivides(groups(), images);
  return {images.batch(),
          outputs(),
          images.channels(),
          groups(),
          window_.Giving(images.size()),
          images.FormatOf(bottom),
          EngineOf(message_.engine())};
}

WeightSpec ConvolutionSettings::FilterOf(const ConvolutionSpec& spec, const Images& images) const {
  return {AppendAxes({spec.out_channels, spec.in_channels / spec.groups}, spec.window,
                     images.size().num_axes(), &WindowAxis::kernel),
          weight_filler_};
}

void ConvolutionSettings::AddBias(int channels, std::vector<WeightSpec>& weights) const {
  if (has_bias()) weights.push_back({{channels}, bias_filler_});
}

Traits ConvolutionSettings::Restrict(Traits traits, std::span<const Shape> bottoms) const {
  const bool has_usual_axes = ImagesOf(bottoms[0]).has_usual_axes();
  if (!has_usual_axes) traits.layouts = Layouts::kNchw;
  if (!has_usual_axes || bottoms.size() > 1) {
    traits.role = {};
    traits.takes_strides = false;
  }
  return traits;
}

}  // namespace crema
