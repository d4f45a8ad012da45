#pragma once

#include <vector>

#include "solvers/rules/larc_kernel.h"
#include "solvers/rules/update_rules.h"

namespace crema {

// LARC (layer-wise adaptive rate control), which gives each learned blob a rate of its own before
// the update rule runs.
class Larc {
 public:
  // Checks the settings. `blobs` are those whose lr_mult is positive.
  Larc(const proto::SolverParameter& settings, Device& device,
       const std::vector<SegmentRange>& blobs);

  void ChooseRates(const UpdateTarget& target) const;

 private:
  double trust_;
  bool clips_;
  int64_t count_;
  Buffer blobs_;
};

}  // namespace crema
