#include "layers/detection/prior_boxes.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"

namespace crema {
namespace {

constexpr float kMaxPriorSize = 1 << 24;

std::vector<float> RatiosOf(const proto::PriorBoxParameter& settings) {
  std::vector<float> ratios = {1};
  for (const float ratio : settings.aspect_ratio()) {
    RequireField(ratio > 0, "aspect_ratio", "must be positive, not ", ratio);
    if (std::ranges::any_of(ratios, [&](float known) { return std::abs(known - ratio) < 1e-6; }))
      continue;
    ratios.push_back(ratio);
    if (settings.flip()) ratios.push_back(1 / ratio);
  }
  return ratios;
}

// Returns the first that is set of the setting for one axis, the setting for both, and `otherwise`.
// A setting of 0 is unset.
template <class T>
float FirstGiven(T own, T both, float otherwise) {
  return own > 0 ? static_cast<float>(own) : both > 0 ? static_cast<float>(both) : otherwise;
}

}  // namespace

PriorBoxes::PriorBoxes(proto::PriorBoxParameter settings) : settings_(std::move(settings)) {
  const proto::PriorBoxParameter& s = settings_;
  RequireField(!s.min_size().empty(), "min_size", "is missing");
  RequireField(s.max_size().empty() || s.max_size_size() == s.min_size_size(), "max_size",
               "must be given once for each min_size");
  RequireField(s.variance_size() <= 1 || s.variance_size() == 4, "variance",
               "must be given once or four times");
  RequireField(s.has_img_h() == s.has_img_w(), "img_h", "and img_w go together");
  RequireField(s.has_step_h() == s.has_step_w(), "step_h", "and step_w go together");
  RequireField(std::min({s.step(), s.step_h(), s.step_w()}) >= 0, "step", "must not be negative");
  const std::vector<float> ratios = RatiosOf(s);
  for (int i = 0; i < s.min_size_size(); ++i) {
    // SSD's fork truncates both sizes to integers.
    const float side = std::trunc(FieldInRange("min_size", s.min_size(i), 1, kMaxPriorSize));
    sizes_.push_back({side, side});
    if (!s.max_size().empty()) {
      const float most =
          std::trunc(FieldInRange("max_size", s.max_size(i), s.min_size(i), kMaxPriorSize));
      sizes_.push_back({std::sqrt(side * most), std::sqrt(side * most)});
    }
    for (size_t r = 1; r < ratios.size(); ++r) {
      sizes_.push_back({side * std::sqrt(ratios[r]), side / std::sqrt(ratios[r])});
    }
  }
}

Shape PriorBoxes::ShapeFor(const Shape& map, const Shape& image) const {
  Require(map.num_axes() == 4 && image.num_axes() == 4, "its bottoms need four axes, but are ", map,
          " and ", image);
  return {1, 2, map.count(2) * std::ssize(sizes_) * 4};
}

std::vector<float> PriorBoxes::ValuesFor(const Shape& map, const Shape& image) const {
  const proto::PriorBoxParameter& s = settings_;
  const float height = FirstGiven(s.img_h(), s.img_size(), static_cast<float>(image[2]));
  const float width = FirstGiven(s.img_w(), s.img_size(), static_cast<float>(image[3]));
  const float step_y = FirstGiven(s.step_h(), s.step(), height / static_cast<float>(map[2]));
  const float step_x = FirstGiven(s.step_w(), s.step(), width / static_cast<float>(map[3]));
  std::vector<float> values;
  for (int64_t row = 0; row < map[2]; ++row) {
    for (int64_t column = 0; column < map[3]; ++column) {
      const float x = (static_cast<float>(column) + s.offset()) * step_x;
      const float y = (static_cast<float>(row) + s.offset()) * step_y;
      for (const Size& size : sizes_) {
        values.insert(values.end(), {(x - size.width / 2) / width, (y - size.height / 2) / height,
                                     (x + size.width / 2) / width, (y + size.height / 2) / height});
      }
    }
  }
  if (s.clip()) {
    for (float& value : values) value = std::clamp(value, 0.0f, 1.0f);
  }
  for (size_t i = 0, corners = values.size(); i < corners; ++i) {
    values.push_back(s.variance().empty() ? 0.1f
                                          : s.variance(static_cast<int>(i % s.variance_size())));
  }
  return values;
}

}  // namespace crema
