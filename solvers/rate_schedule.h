#pragma once

#include <functional>
#include <string>

#include "solvers/rules/plateau.h"

namespace crema {
namespace proto {
class SolverParameter;
}

// The learning rate at each iteration, by lr_policy.
class RateSchedule {
 public:
  // Checks the settings, which must outlive this object.
  explicit RateSchedule(const proto::SolverParameter& settings);
  static bool IsKnown(const std::string& policy);

  double Rate(int iteration) const;
  // Returns how many times "step", "multistep" or "plateau" has lowered the rate by that iteration.
  int Steps(int iteration) const;

  // Whether the solver must pass each iteration's loss to `plateau` before it asks for the rate.
  bool follows_loss() const;
  Plateau plateau;

 private:
  const proto::SolverParameter& settings_;
  std::function<double(int iteration, int steps)> factor_;
};

}  // namespace crema
