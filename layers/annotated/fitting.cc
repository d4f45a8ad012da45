#include "layers/annotated/fitting.h"

#include <cmath>

#include "core/check.h"
#include "io/images/resampling.h"

namespace crema {
namespace {

Interpolation MethodOf(Fitting::Settings::Interp_mode mode) {
  constexpr std::array kMethods = {Interpolation::kLinear, Interpolation::kArea,
                                   Interpolation::kNearest, Interpolation::kCubic,
                                   Interpolation::kLanczos4};
  return kMethods.at(mode - Fitting::Settings::LINEAR);
}

// Returns the source pixel for coordinate `index` of a padded axis, or -1 for constant padding.
int64_t PaddingSource(int64_t index, int64_t size, Fitting::Settings::Pad_mode mode) {
  if (index >= 0 && index < size) return index;
  if (mode == Fitting::Settings::CONSTANT) return -1;
  if (mode == Fitting::Settings::REPEAT_NEAREST || size == 1) return index < 0 ? 0 : size - 1;
  const int64_t period = 2 * (size - 1), phase = std::abs(index) % period;
  return std::min(phase, period - phase);
}

}  // namespace

Fitting::Fitting(const Settings& settings)
    : settings_(settings),
      height_(FieldInRange("height", settings.height(), 1, kMaxImageSide)),
      width_(FieldInRange("width", settings.width(), 1, kMaxImageSide)) {
  RequireField(settings.height_scale() == 0 && settings.width_scale() == 0,
               settings.height_scale() > 0 ? "height_scale" : "width_scale",
               "is a setting of SSD's fork that crema does not implement");
  for (const float value : settings.pad_value()) FieldInRange("pad_value", value, 0, 255);
}

Box Fitting::Placement(int64_t height, int64_t width) const {
  if (settings_.resize_mode() != Settings::FIT_LARGE_SIZE_AND_PAD) return {0, 0, 1, 1};
  const float ratio = static_cast<float>(width * height_) / static_cast<float>(height * width_);
  return Box::Centred(0.5f, 0.5f, std::min(1.f, ratio), std::min(1.f, 1 / ratio));
}

Bitmap Fitting::Apply(const Bitmap& image, Draws& draws) const {
  const int modes = settings_.interp_mode_size();
  const Interpolation method =
      modes == 0 ? Interpolation::kLinear
                 : MethodOf(settings_.interp_mode(static_cast<int>(draws.Below(modes))));
  if (settings_.resize_mode() == Settings::WARP) return Resample(image, height_, width_, method);
  // The size of each side if the other is scaled to its target and the aspect ratio is kept.
  const int64_t height = std::max<int64_t>(1, width_ * image.height / image.width),
                width = std::max<int64_t>(1, height_ * image.width / image.height);
  if (settings_.resize_mode() == Settings::FIT_SMALL_SIZE)
    return Resample(image, std::max(height, height_), std::max(width, width_), method);
  return Padded(Resample(image, std::min(height, height_), std::min(width, width_), method));
}

Bitmap Fitting::Padded(const Bitmap& image) const {
  const int values = settings_.pad_value_size();
  Require(values <= 1 || values == image.channels, "has ", image.channels,
          " channels, but pad_value is given ", values, " times");
  std::array<uint8_t, 4> constant{};
  for (int c = 0; c < image.channels && values > 0; ++c)
    constant[c] = static_cast<uint8_t>(std::lrint(settings_.pad_value(c % values)));
  Bitmap padded(image.channels, height_, width_);
  const int64_t top = (height_ - image.height) / 2, left = (width_ - image.width) / 2;
  for (int64_t y = 0; y < height_; ++y) {
    const int64_t row = PaddingSource(y - top, image.height, settings_.pad_mode());
    for (int64_t x = 0; x < width_; ++x) {
      const int64_t column = PaddingSource(x - left, image.width, settings_.pad_mode());
      std::copy_n(
          row < 0 || column < 0 ? constant.data() : image.row(row) + column * image.channels,
          image.channels, padded.row(y) + x * image.channels);
    }
  }
  return padded;
}

}  // namespace crema
