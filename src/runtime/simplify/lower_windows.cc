#include "runtime/simplify/lower_windows.h"

#include <algorithm>

#include "core/check.h"
#include "core/window.h"
#include "proto/layer.pb.h"
#include "runtime/simplify/operations.h"

namespace crema::simplify {
namespace {

using Sizes = google::protobuf::RepeatedField<uint32_t>;

int SizeAt(const Sizes& sizes, int axis, uint32_t otherwise) {
  return static_cast<int>(sizes.empty() ? otherwise : sizes[axis % sizes.size()]);
}

// The window that takes the last `axes` axes of `input` to those of `output`.
template <class Settings>
std::vector<WindowAxis> WindowOf(const Settings& s, const Shape& input, const Shape& output,
                                 int axes) {
  std::vector<WindowAxis> window(axes);
  for (int i = 0; i < axes; ++i) {
    WindowAxis& a = window[i];
    a.input = static_cast<int>(input[input.num_axes() - axes + i]);
    a.output = static_cast<int>(output[output.num_axes() - axes + i]);
    a.kernel = SizeAt(s.kernel_size(), i, i == 0 ? s.kernel_h() : s.kernel_w());
    a.stride = SizeAt(s.stride(), i, std::max(i == 0 ? s.stride_h() : s.stride_w(), 1U));
    a.dilation = SizeAt(s.dilation(), i, 1);
    a.pad = SizeAt(s.pad(), i, i == 0 ? s.pad_h() : s.pad_w());
    a.pad_end = SizeAt(s.pad_end(), i, a.pad);
    if (s.pad_mode() != proto::SAME) continue;
    const int64_t total =
        std::max<int64_t>(int64_t{a.output - 1} * a.stride + a.span() - a.input, 0);
    a.pad = static_cast<int>(total / 2);
    a.pad_end = static_cast<int>(total - a.pad);
  }
  return window;
}

// How many strides of padding to add at both ends, for the window to reach its last output.
// `overhang` is how far a window may pass the end of the padding.
int ExtraStrides(const WindowAxis& a, int overhang) {
  const int64_t missing =
      int64_t{a.output - 1} * a.stride + a.span() - overhang - a.input - 2 * int64_t{a.pad};
  return static_cast<int>(DivideUp(std::max<int64_t>(missing, 0), a.stride));
}

template <class Settings>
void SetPads(Settings& s, const Integers& pads) {
  s.clear_pad();
  s.clear_pad_h();
  s.clear_pad_w();
  s.clear_pad_end();
  s.clear_pad_mode();
  if (std::ranges::count(pads, pads[0]) == std::ssize(pads)) {
    if (pads[0] > 0) s.add_pad(pads[0]);
  } else if (pads.size() == 2) {
    s.set_pad_h(pads[0]);
    s.set_pad_w(pads[1]);
  } else {
    s.mutable_pad()->Add(pads.begin(), pads.end());
  }
}

// Crops the last axes of x to the sizes in `shape`, starting at `offsets`. Crop needs a reference
// blob of that size, which a small pooling gives for any batch size.
int Trimmed(Draft& draft, int x, const Shape& shape, const Integers& offsets) {
  const Shape from = draft.shape(x);
  int axis = shape.num_axes() - static_cast<int>(offsets.size());
  if (from.Slice(axis, from.num_axes()) == shape.Slice(axis, shape.num_axes())) return x;
  if (shape.num_axes() == 4 && offsets.size() == 2) {
    const int like =
        draft.Add("Pooling", {x},
                  {{"kernel_h", from[2] - shape[2] + 1}, {"kernel_w", from[3] - shape[3] + 1}});
    return draft.Add("Crop", {x, like}, {{"offset", offsets}});
  }
  for (const int64_t offset : offsets) {
    x = Narrowed(draft, x, axis, offset, shape[axis]);
    ++axis;
  }
  return x;
}

// Splits a SeparableConvolution into a depthwise convolution and a pointwise one.
Blobs Separate(Draft& draft, const DraftLayer& layer) {
  DraftLayer depthwise = layer;
  auto settings = std::make_shared<proto::LayerParameter>(*layer.settings);
  proto::ConvolutionParameter& s = *settings->mutable_convolution_param();
  const Fields pointwise = {{"num_output", s.num_output()},
                            {"bias_term", s.bias_term()},
                            {"kernel_size", 1},
                            {"axis", s.axis()}};
  const int axis = draft.shape(layer.bottoms[0]).Axis(s.axis());
  s.set_group(draft.shape(layer.bottoms[0])[axis]);
  s.set_num_output(layer.weights[0].shape[0]);
  s.set_bias_term(false);
  s.clear_depth_multiplier();
  settings->set_type("Convolution");
  depthwise.name += "/depthwise";
  depthwise.weights.resize(1);
  depthwise.type = settings->type();
  depthwise.settings = settings;
  return {draft.Add("Convolution", LowerConvolution(draft, depthwise), pointwise,
                    {layer.weights.begin() + 1, layer.weights.end()}, layer.learning)};
}

}  // namespace

Blobs LowerConvolution(Draft& draft, const DraftLayer& layer) {
  proto::LayerParameter settings = *layer.settings;
  proto::ConvolutionParameter& s = *settings.mutable_convolution_param();
  Require(s.data_format() == proto::NCHW, "its channels are last");
  if (layer.type == "SeparableConvolution") return Separate(draft, layer);
  const bool transposes = layer.type == "Deconvolution";
  if (!transposes) settings.set_type("Convolution");
  const Shape filter = layer.weights[0].shape;
  if (layer.type == "ConvolutionDepthwise") {
    s.set_num_output(filter[0]);
    s.set_group(filter[0]);
  }
  if (s.pad_end().empty() && s.pad_mode() == proto::EXPLICIT) return draft.AddLike(layer, settings);

  const Shape x = draft.shape(layer.bottoms[0]), y = draft.shape(layer.tops[0]);
  Integers pads, offsets;
  for (const WindowAxis& a :
       WindowOf(s, transposes ? y : x, transposes ? x : y, filter.num_axes() - 2)) {
    offsets.push_back(transposes ? std::max(a.pad - a.pad_end, 0) : ExtraStrides(a, 0));
    pads.push_back(transposes ? a.pad - offsets.back() : a.pad + offsets.back() * a.stride);
  }
  SetPads(s, pads);
  Blobs tops = draft.AddLike(layer, settings);
  for (int& top : tops) top = Trimmed(draft, top, y, offsets);
  return tops;
}

Blobs LowerPooling(Draft& draft, const DraftLayer& layer) {
  const proto::PoolingParameter& given = layer.settings->pooling_param();
  const Shape x = draft.shape(layer.bottoms[0]), y = draft.shape(layer.tops[0]);
  Require(x.num_axes() == 4 && given.data_format() == proto::NCHW,
          "BVLC pools only over the height and the width of (N, C, H, W)");
  Require(given.pool() != proto::PoolingParameter::PNORM, "it takes a p-norm");
  proto::LayerParameter settings = *layer.settings;
  proto::PoolingParameter& s = *settings.mutable_pooling_param();
  s.Clear();
  s.set_pool(given.pool());
  if (given.global_pooling()) {
    s.set_global_pooling(true);
    return draft.AddLike(layer, settings);
  }

  const std::vector<WindowAxis> window = WindowOf(given, x, y, 2);
  const WindowAxis &down = window[0], &across = window[1];
  if (down.kernel == across.kernel) {
    s.add_kernel_size(down.kernel);
  } else {
    s.set_kernel_h(down.kernel);
    s.set_kernel_w(across.kernel);
  }
  if (down.stride == across.stride) {
    s.add_stride(down.stride);
  } else {
    s.set_stride_h(down.stride);
    s.set_stride_w(across.stride);
  }
  Integers pads, offsets;
  for (const WindowAxis& a : window) {
    Require(a.span() == a.kernel, "it is dilated");
    offsets.push_back(ExtraStrides(a, a.stride - 1));
    pads.push_back(a.pad + offsets.back() * a.stride);
  }
  SetPads(s, pads);
  Blobs tops = draft.AddLike(layer, settings);
  for (int& top : tops) top = Trimmed(draft, top, y, offsets);
  if (s.pool() != proto::PoolingParameter::AVE) return tops;

  // BVLC's divisor counts its own padding. A factor for each output restores the wanted one.
  const auto correction = [&](int axis, int64_t at) {
    const WindowAxis& a = window[axis];
    const int64_t begin = at * a.stride - a.pad, end = begin + a.kernel;
    const int64_t wanted = given.avg_include_pad()
                               ? std::min<int64_t>(end, a.input + a.pad_end) - begin
                               : std::min<int64_t>(end, a.input) - std::max<int64_t>(begin, 0);
    const int64_t used = std::min(end, a.input + pads[axis]) - begin;
    return wanted > 0 ? static_cast<double>(used) / static_cast<double>(wanted) : 1;
  };
  const Array factors = Array::Generate(
      y.Slice(2, 4), [&](int64_t i) { return correction(0, i / y[3]) * correction(1, i % y[3]); });
  if (std::ranges::count(*factors.values, 1) == factors.shape.count()) return tops;
  return {Combined(draft, Combination::kProduct, tops[0], factors)};
}

}  // namespace crema::simplify
