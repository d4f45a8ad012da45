#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

namespace crema {

struct Box {
  float left, top, right, bottom;

  static Box Centred(float x, float y, float width, float height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float centre_x() const { return (left + right) / 2; }
  float centre_y() const { return (top + bottom) / 2; }
  std::array<float, 4> corners() const { return {left, top, right, bottom}; }

  // 0 if it is inverted. `pixel` is 1 if the corners are pixels that are inside the box.
  float Area(float pixel = 0) const {
    return right < left || bottom < top ? 0 : (width() + pixel) * (height() + pixel);
  }
  // Cut to the unit square.
  Box Clipped() const;
  // In fractions of `window`.
  Box RelativeTo(const Box& window) const;
};

// It is inverted if they are apart.
inline Box Intersection(const Box& a, const Box& b) {
  return {std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
          std::min(a.bottom, b.bottom)};
}

// Intersection over union.
inline float Overlap(const Box& a, const Box& b, float pixel = 0) {
  const float shared = Intersection(a, b).Area(pixel);
  return shared > 0 ? shared / (a.Area(pixel) + b.Area(pixel) - shared) : 0;
}

struct ScoredBox {
  Box box;
  float score;
  int label = 0;
};

// Sorts by falling score, with equals in their order, and keeps the first `most`.
void KeepBest(std::vector<ScoredBox>& boxes, size_t most);

// Greedy non-maximum suppression.
struct Suppression {
  float threshold;  // A box goes if it overlaps a better one by more: intersection over union.
  float eta = 1;    // Multiplies a threshold above 0.5, after each box that stays.
  float pixel = 0;  // 1 if the corners are pixels that are inside the box.

  // The first `most` survivors of boxes that are sorted.
  std::vector<ScoredBox> Apply(const std::vector<ScoredBox>& boxes, size_t most) const;
};

}  // namespace crema
