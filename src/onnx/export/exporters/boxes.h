// Arrays of boxes. The last axis of a box is (left, top, right, bottom), and that of a point or a
// size is (x, y).
#pragma once

#include <climits>

#include "onnx/export/operator_writer.h"

namespace crema::onnx {

// The entries [first, last) along the last axis.
inline Name Columns(OperatorWriter& w, const Name& x, int64_t first, int64_t last) {
  return w.Sliced(x, {-1}, {first}, {last});
}

inline Name CentredBoxes(OperatorWriter& w, const Name& centres, const Name& sizes) {
  const Name half = w.Affine(sizes, 0.5, 0);
  return w.Joined({w.Sub(centres, half), w.Add(centres, half)}, -1);
}

struct SuppressionRule {
  float overlap;  // NMS drops a box whose IoU with a better one exceeds this.
  int64_t most = INT_MAX;
  std::optional<float> least_score;  // NMS drops a box unless its score exceeds this.
  float pixel = 0;                   // 1 if a box includes its right and bottom pixels.
};

// Runs greedy NMS within each group of `boxes` (groups, candidates, 4), whose `scores` are (groups,
// candidates). Returns the survivors' indices into the flattened groups·candidates, ordered by
// group and then by falling score.
inline Name Survivors(OperatorWriter& w, const Name& boxes, const Name& scores,
                      const SuppressionRule& rule) {
  // ONNX would swap an inverted box's corners, but in Caffe such a box overlaps nothing. So it is
  // made empty.
  const Name near = Columns(w, boxes, 0, 2),
             far = w.Op("Max", {near, w.Affine(Columns(w, boxes, 2, 4), 1, rule.pixel)});
  Names inputs = {w.Joined({near, far}, -1), w.Unsqueezed(scores, 1), w.Ints({rule.most}),
                  w.Floats({1}, {std::min(rule.overlap, 1.0f)})};
  if (rule.least_score) inputs.push_back(w.Floats({1}, {*rule.least_score}));
  const Name selected = w.Op("NonMaxSuppression", inputs);  // Rows of (group, 0, candidate).
  return w.Add(w.Mul(w.Picked(selected, 1, 0), w.Sizes(scores, 1, 2)), w.Picked(selected, 1, 2));
}

}  // namespace crema::onnx
