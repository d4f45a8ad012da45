// The solver types: which rule each applies, with which settings.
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
  const void* segments;  // Of Segment<Real>.
  int64_t segment_count;
  StepState* state;
  double* sums;  // Room for two for each segment.
};

struct UpdateRule {
  // Checks the settings that the rule reads.
  static UpdateRule From(const proto::SolverParameter& settings);
  // A step of rate·g, with the settings' weight decay in g, whatever their type.
  static UpdateRule PlainDescent(const proto::SolverParameter& settings);
  static std::vector<std::string> Types();

  int histories = 0;  // Values of state for each weight.
  std::function<void(const UpdateTarget&)> apply;
};

}  // namespace crema
