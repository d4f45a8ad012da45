#pragma once

#include <functional>
#include <string>

namespace crema {
namespace proto {
class SolverParameter;
}

// The learning rate at each iteration, by lr_policy.
class RateSchedule {
 public:
  // Checks the settings, which must outlive it.
  explicit RateSchedule(const proto::SolverParameter& settings);
  static bool IsKnown(const std::string& policy);

  double Rate(int iteration) const;
  // How often "step" or "multistep" has lowered the rate by then.
  int Steps(int iteration) const;

 private:
  const proto::SolverParameter& settings_;
  std::function<double(int iteration, int steps)> factor_;
};

}  // namespace crema
