// How class labels are read and checked. There is one label for each row of scores.
#pragma once

#include <cstdint>
#include <string>

#include "graph/run_state.h"
#include "ops/axis_rows.h"

namespace crema {

struct LabelRule {
  static constexpr int64_t kSkipped = -1;

  bool ignores = false;
  int ignored = 0;

  CREMA_HOST_DEVICE bool Ignores(double label) const {
    return ignores && std::trunc(label) == ignored;
  }

  // Returns the class of label number `row`. A fractional label is truncated as in Caffe, but with
  // a warning. Returns kSkipped for the ignored label, and for a label out of range, which is
  // reported.
  template <class T>
  CREMA_HOST_DEVICE int64_t Read(const T* labels, int64_t row, int64_t classes,
                                 const RunHandle& run) const {
    const double label = labels[row];
    const bool is_ignored = Ignores(label);
    if (!is_ignored && !(label > -1 && label < static_cast<double>(classes))) {
      run.Report(row, label);
      return kSkipped;
    }
    const auto whole = static_cast<int64_t>(label);
    if (static_cast<double>(whole) != label) run.ReportFraction(row, label);
    return is_ignored ? kSkipped : whole;
  }
};

// Rows of scores, with a label for each.
template <class T>
struct Labelled {
  AxisRows rows;
  LabelRule rule;
  RunHandle run;
  const T *scores, *labels;

  CREMA_HOST_DEVICE int64_t Label(int64_t row) const {
    return rule.Read(labels, row, rows.length, run);
  }
  CREMA_HOST_DEVICE T Score(int64_t row, int64_t c) const {
    return scores[rows.Start(row) + c * rows.inner];
  }
  // Returns a probability, raised to at least 1e-20 as Caffe does before taking a logarithm.
  CREMA_HOST_DEVICE T Floored(int64_t row, int64_t c) const {
    return Score(row, c) < T(1e-20) ? T(1e-20) : Score(row, c);
  }
};

// Returns the rows of `scores` along `axis`. Throws unless there is a label for each.
AxisRows LabelledRows(const Shape& scores, int axis, const Shape& labels);

std::string ExplainBadLabel(const AxisRows& rows, const Fault& fault);

}  // namespace crema
