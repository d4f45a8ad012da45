#pragma once

#include "backend/kernel.h"
#include "layers/classification/labels.h"

namespace crema {

struct Verdict {
  int64_t label;
  bool right;
};

// A row is right if fewer than top_k other scores are at least as high as the label's score. Ties
// and NaN therefore count against it.
template <class T>
struct JudgeRows {
  AxisRows rows;
  LabelRule rule;
  RunHandle run;
  int64_t top_k;
  const T *scores, *labels;
  Verdict* verdicts;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t label = rule.Read(labels, row, rows.length, run);
    const T* first = scores + rows.Start(row);
    const T own = first[label == LabelRule::kSkipped ? 0 : label * rows.inner];
    double reaching = 0;
    for (int64_t c = team.rank(); c < rows.length; c += team.size()) {
      reaching += !(first[c * rows.inner] < own);
    }
    reaching = team.Sum(reaching);
    if (team.rank() == 0) verdicts[row] = {label, reaching <= static_cast<double>(top_k)};
  }
};
CREMA_REAL_KERNEL(JudgeRows);

// Writes the fraction of verdicts that are right: overall or, with `by_class`, for each class.
template <class T>
struct TallyVerdicts {
  const Verdict* verdicts;
  int64_t count;
  bool by_class;
  T* shares;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    double right = 0, counted = 0;
    for (int64_t i = team.rank(); i < count; i += team.size()) {
      if (by_class ? verdicts[i].label != row : verdicts[i].label == LabelRule::kSkipped) continue;
      right += verdicts[i].right;
      ++counted;
    }
    right = team.Sum(right);
    counted = team.Sum(counted);
    if (team.rank() == 0) shares[row] = counted > 0 ? T(right / counted) : 0;
  }
};
CREMA_REAL_KERNEL(TallyVerdicts);

}  // namespace crema
