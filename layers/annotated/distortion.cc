#include "layers/annotated/distortion.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "core/check.h"

namespace crema {
namespace {

using ByteMap = std::array<uint8_t, 256>;

ByteMap Affine(float factor, float shift) {
  ByteMap map;
  for (int v = 0; v < 256; ++v)
    map[v] = static_cast<uint8_t>(std::clamp(std::nearbyint(v * factor + shift), 0.f, 255.f));
  return map;
}

void MapBytes(Bitmap& image, const ByteMap& map) {
  for (uint8_t& value : std::span(image.row(0), image.pixels.size())) value = map[value];
}

// Tables for OpenCV's 8-bit HSV, whose hue is in steps of 2°. The two `step` tables replace
// division with multiplication by a fixed-point reciprocal, which has 12 fractional bits.
struct HsvTables {
  HsvTables() {
    for (int i = 1; i < 256; ++i) {
      saturation_step[i] = static_cast<int>(std::lrint((255 << 12) / double(i)));
      hue_step[i] = static_cast<int>(std::lrint((30 << 12) / double(i)));
    }
    for (int hue = 0; hue < 256; ++hue) {
      for (int c = 0; c < 3; ++c) {
        const float sector = static_cast<float>((hue + 30 + 60 * c) % 180) / 30;
        lack[hue][c] = std::clamp(std::min(sector, 4 - sector), 0.f, 1.f) / 255;
      }
    }
  }

  std::array<int, 256> saturation_step{}, hue_step{};
  // For the conversion back to BGR: channel c is value·(1 - saturation·lack[hue][c]).
  std::array<std::array<float, 3>, 256> lack;
};

void MapHsv(Bitmap& image, const ByteMap& hues, const ByteMap& saturations) {
  static const HsvTables tables;
  const int64_t channels = image.channels;
  uint8_t* pixel = image.row(0);
  for (int64_t left = image.height * image.width; left > 0; --left, pixel += channels) {
    const int blue = pixel[0], green = pixel[1], red = pixel[2];
    const int value = std::max({blue, green, red}), range = value - std::min({blue, green, red});
    // Bit masks replace branches, which would be unpredictable on a photograph's noise.
    const int is_red = -int{value == red}, is_green = -int{value == green} & ~is_red;
    const int turn = (is_red & (green - blue)) | (is_green & (blue - red + 2 * range)) |
                     (~(is_red | is_green) & (red - green + 4 * range));
    const int hue = (turn * tables.hue_step[range] + 2048) >> 12;
    const int saturation = saturations[(range * tables.saturation_step[value] + 2048) >> 12];
    const std::array<float, 3> lack = tables.lack[hues[hue + (hue >> 31 & 180)]];
    const float top = static_cast<float>(value) + 0.5f, span = float(value * saturation);
    for (int c = 0; c < 3; ++c) pixel[c] = static_cast<uint8_t>(top - span * lack[c]);
  }
}

void ShuffleColours(Bitmap& image, Draws& draws) {
  std::array order = {0, 1, 2};
  for (int i = 2; i > 0; --i) std::swap(order[i], order[draws.Below(i + 1)]);
  uint8_t* pixel = image.row(0);
  for (int64_t left = image.height * image.width; left > 0; --left, pixel += image.channels) {
    const std::array colours = {pixel[0], pixel[1], pixel[2]};
    for (int c = 0; c < 3; ++c) pixel[c] = colours[order[c]];
  }
}

}  // namespace

Distortion::Distortion(const proto::DistortionParameter& settings) : settings_(settings) {
  for (const auto& [field, chance] : {std::pair{"brightness_prob", settings.brightness_prob()},
                                      {"contrast_prob", settings.contrast_prob()},
                                      {"hue_prob", settings.hue_prob()},
                                      {"saturation_prob", settings.saturation_prob()},
                                      {"random_order_prob", settings.random_order_prob()}}) {
    FieldInRange(field, chance, 0, 1);
  }
  constexpr float kLargest = 1e6f;
  FieldInRange("brightness_delta", settings.brightness_delta(), 0, kLargest);
  FieldInRange("hue_delta", settings.hue_delta(), 0, kLargest);
  FieldInRange("contrast_upper", settings.contrast_upper(), 0, kLargest);
  FieldInRange("contrast_lower", settings.contrast_lower(), 0, settings.contrast_upper());
  FieldInRange("saturation_upper", settings.saturation_upper(), 0, kLargest);
  FieldInRange("saturation_lower", settings.saturation_lower(), 0, settings.saturation_upper());
}

void Distortion::Apply(Bitmap& image, Draws& draws) const {
  const proto::DistortionParameter& s = settings_;
  const auto change_contrast = [&] {
    if (draws.Happens(s.contrast_prob()))
      MapBytes(image, Affine(draws.Between(s.contrast_lower(), s.contrast_upper()), 0));
  };
  const bool is_contrast_first = draws.Happens(0.5f), has_colour = image.channels >= 3;
  if (draws.Happens(s.brightness_prob()))
    MapBytes(image, Affine(1, draws.Between(-s.brightness_delta(), s.brightness_delta())));
  if (is_contrast_first) change_contrast();
  if (has_colour && draws.Happens(s.saturation_prob())) {
    MapHsv(image, Affine(1, 0),
           Affine(draws.Between(s.saturation_lower(), s.saturation_upper()), 0));
  }
  // As in SSD, a hue is clamped at 0, but wraps around past 179.
  if (has_colour && draws.Happens(s.hue_prob()))
    MapHsv(image, Affine(1, draws.Between(-s.hue_delta(), s.hue_delta())), Affine(1, 0));
  if (!is_contrast_first) change_contrast();
  if (has_colour && draws.Happens(s.random_order_prob())) ShuffleColours(image, draws);
}

}  // namespace crema
