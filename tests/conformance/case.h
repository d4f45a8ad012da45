#pragma once

#include <string>

#include "runtime/context.h"

namespace crema::testing {

// ‖got - want‖ may be up to relative·‖want‖ + absolute·s, where s is 1 for data, and the case's
// largest gradient norm for gradients.
struct Tolerance {
  double relative = 1e-4, absolute = 1e-5;
};

// Runs `path`.prototxt against `path`.golden (see README.md), and throws if an answer differs.
void CheckCase(const std::string& path, const Context& context, const Tolerance& tolerance);

}  // namespace crema::testing
