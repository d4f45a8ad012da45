#pragma once

#include <span>
#include <vector>

#include "layers/detection/boxes.h"

namespace crema {

// Which ground truth each prior box answers for.
struct Matching {
  static constexpr int kNone = -1;

  // Again and again, the free prior and the free truth that overlap most become a pair. Then each
  // prior that is left takes its best truth, if their overlap reaches `threshold`. Ties go to the
  // first prior, and then to the first truth.
  Matching(std::span<const Box> priors, std::span<const Box> truths, float threshold);

  std::vector<int> truth;           // Of each prior.
  std::vector<float> best_overlap;  // Of each prior, with any truth.
};

}  // namespace crema
