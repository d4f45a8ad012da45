#pragma once

#include <array>

#include "backend/kernel.h"
#include "layers/classification/labels.h"

namespace crema {

struct PixelVerdict {
  int label, best;  // Both are -1 for a pixel that is ignored.
};

// Records each pixel's label and its best-scoring class. The last class wins a tie.
template <class T>
struct JudgePixels {
  static constexpr int kMostIgnored = 16;

  Labelled<T> x;
  std::array<int, kMostIgnored> ignored;
  int ignored_count;
  PixelVerdict* verdicts;

  CREMA_HOST_DEVICE void operator()(int64_t row) const {
    verdicts[row] = {-1, -1};
    for (int i = 0; i < ignored_count; ++i) {
      if (LabelRule{true, ignored[i]}.Ignores(x.labels[row])) return;
    }
    const int64_t label = x.Label(row);
    if (label == LabelRule::kSkipped) return;
    int best = 0;
    for (int c = 1; c < x.rows.length; ++c) best = x.Score(row, c) >= x.Score(row, best) ? c : best;
    verdicts[row] = {static_cast<int>(label), best};
  }
};
CREMA_REAL_KERNEL(JudgePixels);

// Counts three kinds of pixel for each class: those labelled as it, those predicted as it, and
// those that are both.
template <class T>
struct CountPixels {
  const PixelVerdict* verdicts;
  int64_t pixels;
  Sink<T> counts;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t c, const Team& team) const {
    int64_t has = 0, given = 0, both = 0;
    for (int64_t i = team.rank(); i < pixels; i += team.size()) {
      has += verdicts[i].label == c;
      given += verdicts[i].best == c;
      both += verdicts[i].label == c && verdicts[i].best == c;
    }
    const double sums[] = {team.Sum(double(has)), team.Sum(double(given)), team.Sum(double(both))};
    for (int i = 0; i < 3 && team.rank() == 0; ++i) counts.Put(3 * c + i, T(sums[i]));
  }
};
CREMA_REAL_KERNEL(CountPixels);

template <class T>
struct SummarizePixels {
  int64_t classes;
  const T* counts;
  T* scores;

  CREMA_HOST_DEVICE void operator()(int64_t) const {
    double right = 0, pixels = 0, recalls = 0, present = 0, overlaps = 0;
    for (int64_t c = 0; c < classes; ++c) {
      const double has = counts[3 * c], given = counts[3 * c + 1], both = counts[3 * c + 2];
      right += both;
      pixels += has;
      recalls += has > 0 ? both / has : 0;
      present += has > 0;
      overlaps += has + given > 0 ? both / (has + given - both) : 1;
    }
    scores[0] = T(pixels > 0 ? right / pixels : 0);
    scores[1] = T(pixels > 0 ? recalls / present : 0);
    scores[2] = T(overlaps / double(classes));
  }
};
CREMA_REAL_KERNEL(SummarizePixels);

}  // namespace crema
