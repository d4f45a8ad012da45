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
  float overlap;  // A box goes if it overlaps a better one by more.
  int64_t most = INT_MAX;
  std::optional<float> least_score;  // A box goes unless it scores more.
  float pixel = 0;                   // 1 if the corners are pixels that are inside the box.
};

// Greedy suppression within each group of boxes (groups, candidates, 4), whose scores are (groups,
// candidates). Returns the survivors' places among all of those, by group and by falling score.
inline Name Survivors(OperatorWriter& w, const Name& boxes, const Name& scores,
                      const SuppressionRule& rule) {
  // ONNX would turn an inverted box around, but in Caffe it overlaps nothing.
  const Name near = Columns(w, boxes, 0, 2),
             far = w.Op("Max", {near, w.Affine(Columns(w, boxes, 2, 4), 1, rule.pixel)});
  Names inputs = {w.Joined({near, far}, -1), w.Unsqueezed(scores, 1), w.Ints({rule.most}),
                  w.Floats({1}, {std::min(rule.overlap, 1.0f)})};
  if (rule.least_score) inputs.push_back(w.Floats({1}, {*rule.least_score}));
  const Name selected = w.Op("NonMaxSuppression", inputs);  // Rows of (group, 0, candidate).
  return w.Add(w.Mul(w.Picked(selected, 1, 0), w.Sizes(scores, 1, 2)), w.Picked(selected, 1, 2));
}

}  // namespace crema::onnx
