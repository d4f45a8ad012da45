// Reads the sizes of a sliding window, which convolution and pooling spell alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/shape.h"
#include "core/window.h"
#include "proto/vision.pb.h"

namespace crema {

// One of kernel, stride, pad and dilation, for each spatial axis.
class WindowSize {
 public:
  // `values` has one for all axes, or one for each. Each is at least `least`, which is also the
  // default. `stem`_h and `stem`_w are another way to give two.
  WindowSize(std::string field, std::vector<uint32_t> values, int least,
             const std::string& stem = "", std::optional<uint32_t> height = {},
             std::optional<uint32_t> width = {});

  const std::string& field() const { return field_; }
  bool given() const { return !values_.empty(); }
  int at(int axis, int axes) const;

 private:
  std::string field_;
  std::vector<uint32_t> values_;
  int least_;
};

// How the number of a window's steps is rounded. kTowardZero, as in Caffe's convolution, is like
// kDown, except that a kernel may overhang a small image by less than its stride.
enum class Rounding { kDown, kUp, kTowardZero };

struct WindowSettings {
  // `Settings` is ConvolutionParameter or PoolingParameter.
  template <class Settings>
  static WindowSettings From(const Settings& s) {
    const auto list = [](const auto& values) { return std::vector(values.begin(), values.end()); };
    const auto given = [](bool has, uint32_t value) {
      return has ? std::optional(value) : std::nullopt;
    };
    return {{"kernel_size", list(s.kernel_size()), 1, "kernel",
             given(s.has_kernel_h(), s.kernel_h()), given(s.has_kernel_w(), s.kernel_w())},
            {"stride", list(s.stride()), 1, "stride", given(s.has_stride_h(), s.stride_h()),
             given(s.has_stride_w(), s.stride_w())},
            {"pad", list(s.pad()), 0, "pad", given(s.has_pad_h(), s.pad_h()),
             given(s.has_pad_w(), s.pad_w())},
            {"dilation", list(s.dilation()), 1},
            {"pad_end", list(s.pad_end()), 0},
            s.pad_mode()};
  }

  // The window over `image`, the spatial axes of a bottom. With no kernel, it covers the image.
  Window Over(const Shape& image, Rounding rounding) const;

  // The window whose outputs have the size `image`: that of a deconvolution.
  Window Giving(const Shape& image) const;

  WindowSize kernel, stride, pad;
  WindowSize dilation{"dilation", {}, 1}, pad_end{"pad_end", {}, 0};
  proto::PadMode pad_mode = proto::EXPLICIT;
};

// Returns `prefix`, followed by one field of each of the window's last `axes` axes.
Shape AppendAxes(Shape prefix, const Window& window, int axes, int WindowAxis::*field);

}  // namespace crema
