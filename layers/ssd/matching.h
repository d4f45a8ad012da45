#pragma once

#include <span>
#include <vector>

#include "layers/detection/boxes.h"

namespace crema {

// The assignment of ground-truth boxes to prior boxes.
struct Matching {
  static constexpr int kNone = -1;

  // First, greedy bipartite matching repeatedly pairs the free prior and the free truth that
  // overlap most. Then each prior that is left takes its best truth, if their overlap reaches
  // `threshold`. Ties go to the first prior, and then to the first truth.
  Matching(std::span<const Box> priors, std::span<const Box> truths, float threshold);

  std::vector<int> truth;           // The index of each prior's truth, or kNone.
  std::vector<float> best_overlap;  // Each prior's largest overlap with any truth.
};

}  // namespace crema
