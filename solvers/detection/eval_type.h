// The solver's eval_type and ap_version.
#pragma once

#include "io/proto/definitions.h"
#include "runtime/reports/average_precision.h"

namespace crema {

// Checks them, and that they suit a test net.
void CheckEvalType(const SolverDefinition& solver, const Net& test);

// It pools nothing unless eval_type is "detection".
DetectionTally TallyFor(const proto::SolverParameter& settings, const Net& test);

}  // namespace crema
