#include <algorithm>
#include <cfloat>

#include "layers/vision/images.h"
#include "layers/vision/window_settings.h"
#include "onnx/export/exporters.h"
#include "onnx/export/quantization.h"

namespace crema::onnx {
namespace {

Integers Concatenated(Integers first, const Integers& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A layer's window, with a value for each spatial axis in each list.
class Sliding {
 public:
  template <class Settings>
  Sliding(LayerWriter& w, const Settings& s, Rounding rounding, bool transposes = false)
      : w_(w), is_nhwc_(s.data_format() == proto::NHWC), images_(w.shape(), 1, is_nhwc_) {
    const WindowSettings settings = WindowSettings::From(s);
    window_ =
        transposes ? settings.Giving(images_.size()) : settings.Over(images_.size(), rounding);
    RequireForm(axes() > 0, "a window with no spatial axis");
    // With a stride, SAME padding depends on the image's size.
    w.needs_fixed_size |= s.pad_mode() == proto::SAME && !transposes &&
                          Of(&WindowAxis::stride) != Integers(axes(), 1);
    // So does the padding that is added when the kernel is larger than the padded image.
    for (int i = 0; i < axes() && s.pad_mode() == proto::EXPLICIT; ++i) {
      const WindowSize& given = settings.pad_end.given() ? settings.pad_end : settings.pad;
      w.needs_fixed_size |= axis(i).pad_end != given.at(i, axes());
    }
  }

  int axes() const { return images_.size().num_axes(); }
  int64_t channels() const { return images_.channels(); }
  int64_t taps() const { return window_.taps(); }
  Integers Of(int WindowAxis::*field) const {
    return AppendAxes({}, window_, axes(), field).sizes();
  }
  Integers pads() const { return Concatenated(Of(&WindowAxis::pad), Of(&WindowAxis::pad_end)); }
  WindowAxis axis(int i) const {
    return std::array{window_.depth, window_.height, window_.width}[Window::kMaxAxes - axes() + i];
  }

  std::vector<Attribute> Attributes(const Integers& pads, std::vector<Attribute> more = {}) const {
    more.insert(more.end(), {{"kernel_shape", Of(&WindowAxis::kernel)},
                             {"strides", Of(&WindowAxis::stride)},
                             {"pads", pads}});
    if (is_dilated()) more.push_back({"dilations", Of(&WindowAxis::dilation)});
    return more;
  }
  bool is_dilated() const { return Of(&WindowAxis::dilation) != Integers(axes(), 1); }

  // These transpose an NHWC bottom to ONNX's NCHW, and the result back again.
  Name Bottom(const Name& x) const {
    return is_nhwc_ ? w_.Transposed(x, Concatenated({0, axes() + 1}, Range(1, axes() + 1))) : x;
  }
  Name Top(const Name& y) const {
    return is_nhwc_ ? w_.Op("Transpose", {y},
                            {{"perm", Concatenated(Concatenated({0}, Range(2, axes() + 2)), {1})}})
                    : y;
  }

  Name Padded(const Name& x, const Integers& pads, double value) const {
    if (std::ranges::max(pads) == 0) return x;
    Integers all(pads.size() + 4);  // The batch and channel axes get no padding.
    std::copy_n(pads.begin(), axes(), all.begin() + 2);
    std::copy_n(pads.begin() + axes(), axes(), all.end() - axes());
    return w_.Op("Pad", {x, w_.Ints(all), w_.Float(value)});
  }

 private:
  LayerWriter& w_;
  bool is_nhwc_;
  Images images_;
  Window window_;
};

Sliding ConvolutionWindow(LayerWriter& w, bool transposes = false) {
  const proto::ConvolutionParameter& s = w.settings().convolution_param();
  RequireForm(w.shape().Axis(s.axis()) == 1, "a channel axis other than 1");
  return {w, s, Rounding::kTowardZero, transposes};
}

Names Convolution(LayerWriter& w) {
  const bool transposes = w.settings().type() == "Deconvolution";
  const Sliding window = ConvolutionWindow(w, transposes);
  const int64_t groups = transposes ? w.settings().convolution_param().group()
                                    : window.channels() / w.weight_shape(0)[1];
  Names inputs = ProductWeights(w), tops;
  inputs.insert(inputs.begin(), "");
  std::vector<Attribute> more = {{"group", groups}};
  if (transposes) {
    // Under SAME, a stride may reach past the kernel.
    Integers beyond;
    for (int i = 0; i < window.axes(); ++i) {
      const WindowAxis a = window.axis(i);
      beyond.push_back(a.input - (int64_t{a.output - 1} * a.stride + a.span() - a.pad - a.pad_end));
    }
    more.push_back({"output_padding", beyond});
  }
  for (int i = 0; i < w.bottoms(); ++i) {
    inputs[0] = window.Bottom(ProductInput(w, i));
    tops.push_back(window.Top(w.Op(transposes ? "ConvTranspose" : "Conv", inputs,
                                   window.Attributes(window.pads(), more))));
  }
  return tops;
}

Names SeparableConvolution(LayerWriter& w) {
  const Sliding window = ConvolutionWindow(w);
  Names inputs = {w.Op("Conv", {window.Bottom(w.bottom()), w.Weight(0)},
                       window.Attributes(window.pads(), {{"group", window.channels()}})),
                  w.Weight(1)};
  if (w.weights() == 3) inputs.push_back(w.Weight(2));
  return {window.Top(w.Op("Conv", inputs))};
}

// Im2col is written as a grouped convolution whose filters each pick one tap.
Names Im2col(LayerWriter& w) {
  const Sliding window = ConvolutionWindow(w);
  const int64_t taps = window.taps(), filters = window.channels() * taps;
  std::vector<float> picks(filters * taps);
  for (int64_t filter = 0; filter < filters; ++filter) picks[filter * taps + filter % taps] = 1;
  const Name weights =
      w.Floats(Shape(Concatenated({filters, 1}, window.Of(&WindowAxis::kernel))), picks);
  return {window.Top(w.Op("Conv", {window.Bottom(w.bottom()), weights},
                          window.Attributes(window.pads(), {{"group", window.channels()}})))};
}

// ONNX's ceil_mode differs from Caffe's rounding, and runtimes disagree about it. So the output's
// size is rounded down, after extra padding at the end, called the overhang. An overhang of stride
// - 1 has the effect of rounding up. If the layer has padding, Caffe drops a window that begins
// past the image, so the whole padding at the end is then limited to span - 1.
class PoolingWriter {
 public:
  PoolingWriter(LayerWriter& w, const proto::PoolingParameter& settings)
      : w_(w),
        s_(settings),
        rounds_up_(s_.round_mode() == s_.CEIL && s_.ceil_mode() &&
                   s_.pad_mode() == proto::EXPLICIT),
        window_(w, s_, rounds_up_ ? Rounding::kUp : Rounding::kDown),
        pads_(window_.pads()),
        overhangs_(pads_.size()) {
    const bool is_padded = pads_ != overhangs_;
    for (int i = 0; rounds_up_ && i < window_.axes(); ++i) {
      const WindowAxis a = window_.axis(i);
      overhangs_[window_.axes() + i] =
          is_padded ? std::min<int64_t>(a.stride - 1, a.span() - 1 - a.pad_end) : a.stride - 1;
    }
  }

  Names Write() {
    const Name x = window_.Bottom(w_.bottom());
    if (s_.pool() == s_.MAX) return Maximum(x);
    if (s_.pool() == s_.AVE) return {window_.Top(Average(x))};
    if (s_.pool() == s_.PNORM) {
      const Name sum = Sum(w_.Op("Pow", {w_.Op("Abs", {x}), w_.Float(s_.p())}));
      return {window_.Top(w_.Op("Pow", {sum, w_.Float(1.0 / s_.p())}))};
    }
    RequireForm(!w_.training(), "picking values at random");
    return {window_.Top(w_.Op("Div", {Sum(w_.Op("Mul", {x, x})), w_.Affine(Sum(x), 1, FLT_MIN)}))};
  }

 private:
  Integers AllPads() const {
    Integers all = pads_;
    for (size_t i = 0; i < all.size(); ++i) all[i] += overhangs_[i];
    return all;
  }

  // Runtimes refuse a pad that is as large as the kernel.
  bool IsBelowKernel(const Integers& pads) const {
    return std::ranges::equal(
        pads, Concatenated(window_.Of(&WindowAxis::kernel), window_.Of(&WindowAxis::kernel)),
        std::less{});
  }

  Names Maximum(const Name& x) {
    if (s_.global_pooling() && w_.tops() == 1) return {window_.Top(w_.Op("GlobalMaxPool", {x}))};
    w_.needs_fixed_size |= s_.global_pooling();
    if (window_.is_dilated() && w_.tops() == 1) return {window_.Top(DilatedMaximum(x))};
    if (!IsBelowKernel(AllPads())) {
      RequireForm(w_.tops() == 1, "the mask of a window that may miss the image");
      return {window_.Top(w_.Op("MaxPool", {window_.Padded(x, AllPads(), -FLT_MAX)},
                                window_.Attributes(Integers(pads_.size()))))};
    }
    Names tops = w_.Ops("MaxPool", {x}, w_.tops(), window_.Attributes(AllPads()));
    if (w_.tops() == 2) {
      // ONNX's indices are into the whole batch, and Caffe's are into one plane.
      const Name plane = w_.FixedSizes(w_.bottom(), 1, w_.num_axes())
                             ? w_.Ints({w_.shape().count(1) / window_.channels()})
                             : w_.Op("ReduceProd", {w_.Sizes(x, 2, w_.num_axes())});
      tops[1] = w_.AsFloats(w_.Op("Mod", {tops[1], plane}));
    }
    for (Name& top : tops) top = window_.Top(top);
    return tops;
  }

  // OpenCV ignores MaxPool's dilations. So along each axis in turn, this takes a strided slice for
  // each tap, and then the slices' element-wise maximum.
  Name DilatedMaximum(const Name& x) {
    Name y = window_.Padded(x, AllPads(), -FLT_MAX);
    for (int i = 0; i < window_.axes(); ++i) {
      const WindowAxis a = window_.axis(i);
      const Name whole = y;
      for (int64_t tap = 0; tap < a.kernel; ++tap) {
        const int64_t after = (a.kernel - 1 - tap) * a.dilation;
        const Name taps = w_.Op(
            "Slice", {whole, w_.Ints({tap * a.dilation}), w_.Ints({after > 0 ? -after : INT64_MAX}),
                      w_.Ints({2 + i}), w_.Ints({a.stride})});
        y = tap == 0 ? taps : w_.Op("Max", {y, taps});
      }
    }
    return y;
  }

  // The divisor counts the padding, but not the overhang.
  Name Average(const Name& x) {
    if (s_.global_pooling()) return w_.Op("GlobalAveragePool", {x});
    if (!window_.is_dilated() && IsBelowKernel(AllPads())) {
      if (!s_.avg_include_pad()) return w_.Op("AveragePool", {x}, window_.Attributes(AllPads()));
      // OpenCV ignores count_include_pad.
      return w_.Op("AveragePool", {window_.Padded(x, pads_, 0)}, window_.Attributes(overhangs_));
    }
    const Name ones = w_.Affine(x, 0, 1);
    const Name counted =
        s_.avg_include_pad() ? SumOver(window_.Padded(ones, pads_, 1), overhangs_) : Sum(ones);
    return w_.Op("Div", {Sum(x), w_.Op("Max", {counted, w_.Float(1)})});
  }

  Name Sum(const Name& x) {
    return s_.global_pooling() ? w_.Reduced("ReduceSum", x, Range(2, w_.num_axes()))
                               : SumOver(x, AllPads());
  }

  Name SumOver(const Name& x, const Integers& pads) {
    const Shape filters(Concatenated({window_.channels(), 1}, window_.Of(&WindowAxis::kernel)));
    return w_.Op("Conv", {x, w_.Floats(filters, std::vector(filters.count(), 1.0f))},
                 window_.Attributes(pads, {{"group", window_.channels()}}));
  }

  LayerWriter& w_;
  const proto::PoolingParameter& s_;
  bool rounds_up_;
  Sliding window_;
  Integers pads_, overhangs_;
};

// Each level is a pooling, whose window depends on the image's size.
Names Pyramid(LayerWriter& w) {
  const proto::SPPParameter& s = w.settings().spp_param();
  proto::PoolingParameter whole;
  whole.set_pool(static_cast<proto::PoolingParameter::PoolMethod>(s.pool()));
  whole.set_global_pooling(true);
  if (s.pyramid_height() == 1) return PoolingWriter(w, whole).Write();
  w.needs_fixed_size = true;
  Names levels;
  for (int64_t bins = 1; levels.size() < s.pyramid_height(); bins *= 2) {
    proto::PoolingParameter level;
    level.set_pool(whole.pool());
    for (const int64_t side : w.shape().Slice(2, 4)) {
      const int64_t kernel = DivideUp(side, bins);
      level.add_kernel_size(kernel);
      level.add_stride(kernel);
      level.add_pad((kernel * bins - side + 1) / 2);
    }
    levels.push_back(w.Op("Flatten", PoolingWriter(w, level).Write()));
  }
  return {w.Joined(levels, 1)};
}

}  // namespace

void AddWindowExporters(Exporters& exporters) {
  for (const char* type :
       {"Convolution", "ConvolutionDepthwise", "Deconvolution", "DepthwiseConvolution"})
    exporters[type] = Convolution;
  exporters["Im2col"] = Im2col;
  exporters["Pooling"] = [](LayerWriter& w) {
    return PoolingWriter(w, w.settings().pooling_param()).Write();
  };
  exporters["SeparableConvolution"] = SeparableConvolution;
  exporters["SPP"] = Pyramid;
}

}  // namespace crema::onnx
