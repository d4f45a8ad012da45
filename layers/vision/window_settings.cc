#include "layers/vision/window_settings.h"

#include <algorithm>
#include <array>

#include "core/check.h"

namespace crema {
namespace {

// These keep every coordinate and tap count within an int.
constexpr int64_t kMaxSetting = 1 << 20;
constexpr int64_t kMaxSide = 1 << 30;

constexpr std::array<WindowAxis Window::*, Window::kMaxAxes> kAxes = {
    &Window::depth, &Window::height, &Window::width};

// Caffe's pooling rounds up, and then drops a last window that would begin in the padding.
int OutputSize(const WindowAxis& axis, Rounding rounding, bool padded) {
  const int64_t slack = int64_t{axis.input} + axis.pad + axis.pad_end - axis.span();
  // Rounding up lets a single window overhang the image.
  const int64_t reach = rounding == Rounding::kUp ? slack + axis.stride - 1 : slack;
  Require(reach >= 0, "the kernel spans ", axis.span(), ", but the padded input is only ",
          slack + axis.span(), " across");
  const int64_t last = reach / axis.stride;
  const bool dropped =
      rounding == Rounding::kUp && padded && last * axis.stride >= axis.input + axis.pad;
  return static_cast<int>(dropped ? last : last + 1);
}

// Returns the window over `image`, with every field set but the output sizes.
Window Describe(const WindowSettings& s, const Shape& image) {
  const int axes = image.num_axes();
  Require(axes <= Window::kMaxAxes, "a window has at most ", Window::kMaxAxes,
          " spatial axes, not the ", axes, " of ", image);
  Window window;
  int64_t taps = 1;
  for (int i = 0; i < axes; ++i) {
    Require(image[i] <= kMaxSide, "an image side of ", image[i], " is past the limit of ",
            kMaxSide);
    WindowAxis& axis = window.*kAxes[Window::kMaxAxes - axes + i];
    axis.input = static_cast<int>(image[i]);
    axis.kernel = s.kernel.given() ? s.kernel.at(i, axes) : axis.input;
    axis.stride = s.stride.at(i, axes);
    axis.dilation = s.dilation.at(i, axes);
    axis.pad = s.pad.at(i, axes);
    axis.pad_end = s.pad_end.given() ? s.pad_end.at(i, axes) : axis.pad;
    RequireField(s.pad_mode == proto::EXPLICIT || axis.pad + axis.pad_end == 0,
                 (axis.pad > 0 ? s.pad : s.pad_end).field(), "cannot stand beside pad_mode ",
                 proto::PadMode_Name(s.pad_mode));
    taps *= axis.kernel;
    Require(taps <= kMaxSide && axis.span() <= kMaxSide, "the kernel is past the limit of ",
            kMaxSide, " taps");
  }
  return window;
}

// Pads the end of an axis that the kernel overhangs, so that no backend sees an overhang.
void PadUnderOverhang(WindowAxis& axis) {
  const int64_t overhang = axis.span() - axis.input - axis.pad - axis.pad_end;
  if (overhang > 0 && overhang < axis.stride) axis.pad_end += static_cast<int>(overhang);
}

// Pads for ceil(input / stride) outputs, with the odd element at the end.
void PadToSame(WindowAxis& axis) {
  const int64_t needed = (DivideUp(axis.input, axis.stride) - 1) * axis.stride + axis.span();
  const int total = static_cast<int>(std::max<int64_t>(needed - axis.input, 0));
  axis.pad = total / 2;
  axis.pad_end = total - axis.pad;
}

}  // namespace

WindowSize::WindowSize(std::string field, std::vector<uint32_t> values, int least,
                       const std::string& stem, std::optional<uint32_t> height,
                       std::optional<uint32_t> width)
    : field_(std::move(field)), values_(std::move(values)), least_(least) {
  if (height || width) {
    const std::string pair = stem + (height ? "_h" : "_w");
    RequireField(values_.empty(), pair, "cannot stand beside ", field_);
    RequireField((height && width) || least == 0, pair, "needs ", stem, height ? "_w" : "_h",
                 " beside it");
    values_ = {height.value_or(0), width.value_or(0)};
    field_ = pair;
  }
  for (size_t i = 0; i < values_.size(); ++i) {
    RequireField(int64_t{values_[i]} >= least && values_[i] <= kMaxSetting,
                 width && i == 1 ? stem + "_w" : field_, "must be from ", least, " to ",
                 kMaxSetting, ", not ", values_[i]);
  }
}

int WindowSize::at(int axis, int axes) const {
  if (values_.empty()) return least_;
  RequireField(values_.size() == 1 || std::ssize(values_) == axes, field_, "has ", values_.size(),
               " values, but the bottom has ", axes, " spatial axes");
  return static_cast<int>(values_[values_.size() == 1 ? 0 : axis]);
}

Window WindowSettings::Over(const Shape& image, Rounding rounding) const {
  Window window = Describe(*this, image);
  const bool padded = std::ranges::any_of(
      kAxes, [&](auto axis) { return (window.*axis).pad + (window.*axis).pad_end > 0; });
  for (const auto member : kAxes) {
    WindowAxis& axis = window.*member;
    if (pad_mode == proto::SAME) PadToSame(axis);
    if (pad_mode == proto::EXPLICIT && rounding == Rounding::kTowardZero) PadUnderOverhang(axis);
    axis.output =
        OutputSize(axis, pad_mode == proto::EXPLICIT ? rounding : Rounding::kDown, padded);
  }
  return window;
}

Window WindowSettings::Giving(const Shape& image) const {
  Window window = Describe(*this, image);
  for (const auto member : kAxes) {
    WindowAxis& axis = window.*member;
    axis.output = axis.input;
    const int64_t spread = int64_t{axis.output - 1} * axis.stride;
    const int64_t size =
        spread + (pad_mode == proto::SAME ? axis.stride : axis.span() - axis.pad - axis.pad_end);
    Require(size > 0 && size <= kMaxSide, "the top would be ", size,
            " across, but must be from 1 to ", kMaxSide);
    axis.input = static_cast<int>(size);
    if (pad_mode == proto::SAME) PadToSame(axis);
  }
  return window;
}

Shape AppendAxes(Shape prefix, const Window& window, int axes, int WindowAxis::*field) {
  for (int i = Window::kMaxAxes - axes; i < Window::kMaxAxes; ++i) {
    prefix = prefix.Append(window.*kAxes[i].*field);
  }
  return prefix;
}

}  // namespace crema
