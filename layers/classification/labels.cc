#include "layers/classification/labels.h"

#include "core/check.h"

namespace crema {

AxisRows LabelledRows(const Shape& scores, int axis, const Shape& labels) {
  const AxisRows rows = AxisRows::Along(scores, scores.Axis(axis));
  Require(labels.count() == rows.rows(), "scores of shape ", scores, " need ", rows.rows(),
          " labels, but the second bottom has shape ", labels);
  return rows;
}

std::string ExplainBadLabel(const AxisRows& rows, const Fault& fault) {
  return Text("sample ", fault.index / rows.inner, " of the batch has label ", fault.value,
              ", but with ", rows.length, " classes a label must be from 0 to ", rows.length - 1);
}

}  // namespace crema
