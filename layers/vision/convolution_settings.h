#pragma once

#include <vector>

#include "graph/layer.h"
#include "layers/vision/images.h"
#include "layers/vision/window_settings.h"
#include "proto/vision.pb.h"

namespace crema {

// The settings of convolution_param, for the layers that have it.
class ConvolutionSettings {
 public:
  explicit ConvolutionSettings(const LayerConfig& config);

  const proto::ConvolutionParameter& message() const { return message_; }
  const WindowSettings& window() const { return window_; }
  bool has_bias() const { return message_.bias_term(); }
  // num_output and group are checked here and not in the constructor, as not all layers use them.
  int outputs() const;
  int groups() const;

  Images ImagesOf(const Shape& bottom) const;
  // All the bottoms must have one shape.
  Images ImagesOf(std::span<const Shape> bottoms) const;

  // The convolution of a bottom, with no epilogue.
  ConvolutionSpec Convolving(const Tensor& bottom, int outputs, int groups) const;
  // A Deconvolution of this bottom is the data gradient of the convolution that this returns.
  ConvolutionSpec Deconvolving(const Tensor& bottom) const;

  WeightSpec FilterOf(const ConvolutionSpec& spec, const Images& images) const;
  // Appends the bias, if there is one.
  void AddBias(int channels, std::vector<WeightSpec>& weights) const;

  // Removes the traits that need the usual axes (channels-last), and those that also need a single
  // bottom (fusion and strided operands).
  Traits Restrict(Traits traits, std::span<const Shape> bottoms) const;

 private:
  proto::ConvolutionParameter message_;
  WindowSettings window_;
  Filler weight_filler_, bias_filler_;
};

}  // namespace crema
