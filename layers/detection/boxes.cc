#include "layers/detection/boxes.h"

namespace crema {

Box Box::Clipped() const {
  const auto clip = [](float value) { return std::clamp(value, 0.f, 1.f); };
  return {clip(left), clip(top), clip(right), clip(bottom)};
}

Box Box::RelativeTo(const Box& window) const {
  return {(left - window.left) / window.width(), (top - window.top) / window.height(),
          (right - window.left) / window.width(), (bottom - window.top) / window.height()};
}

void KeepBest(std::vector<ScoredBox>& boxes, size_t most) {
  std::ranges::stable_sort(boxes, std::greater{}, &ScoredBox::score);
  boxes.resize(std::min(boxes.size(), most));
}

std::vector<ScoredBox> Suppression::Apply(const std::vector<ScoredBox>& boxes, size_t most) const {
  std::vector<ScoredBox> kept;
  float limit = threshold;
  for (const ScoredBox& next : boxes) {
    if (kept.size() == most) break;
    const auto covers = [&](const ScoredBox& better) {
      return Overlap(better.box, next.box, pixel) > limit;
    };
    if (std::ranges::any_of(kept, covers)) continue;
    kept.push_back(next);
    if (limit > 0.5f) limit *= eta;
  }
  return kept;
}

}  // namespace crema
