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

  // Returns 0 for an inverted box. `pixel` is 1 if the corners are inclusive pixel coordinates.
  float Area(float pixel = 0) const {
    return right < left || bottom < top ? 0 : (width() + pixel) * (height() + pixel);
  }
  // Returns this box clipped to the unit square.
  Box Clipped() const;
  // Returns this box in fractions of `window`.
  Box RelativeTo(const Box& window) const;
};

// The result is an inverted box if `a` and `b` are disjoint.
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

// Sorts stably by descending score, and keeps the first `most` boxes.
void KeepBest(std::vector<ScoredBox>& boxes, size_t most);

// Greedy non-maximum suppression.
struct Suppression {
  float threshold;  // A box is dropped if its IoU with a better box exceeds this.
  float eta = 1;    // After each kept box, multiplies a threshold that is above 0.5.
  float pixel = 0;  // 1 if the corners are inclusive pixel coordinates.

  // Returns the first `most` boxes that survive. `boxes` must be sorted by descending score.
  std::vector<ScoredBox> Apply(const std::vector<ScoredBox>& boxes, size_t most) const;
};

}  // namespace crema
