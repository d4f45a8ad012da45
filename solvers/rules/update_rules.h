// Maps each solver type to its update rule, configured from the solver's settings.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/device.h"

namespace crema {
namespace proto {
class SolverParameter;
}
struct StepState;

// What a rule works on, in device memory.
struct UpdateTarget {
  Device& device;
  DType dtype;
  const void* segments;  // An array of Segment<float> or Segment<double>.
  int64_t segment_count;
  StepState* state;
  double* sums;  // Scratch space, with two doubles for each segment.
};

struct UpdateRule {
  // Checks the settings that the rule reads.
  static UpdateRule From(const proto::SolverParameter& settings);
  // Returns the rule whose step is rate·g, whatever settings.type() is. The settings' weight decay
  // still applies.
  static UpdateRule PlainDescent(const proto::SolverParameter& settings);
  static std::vector<std::string> Types();

  int histories = 0;  // How many values of state the rule keeps for each weight.
  std::function<void(const UpdateTarget&)> apply;
};

}  // namespace crema
