// The solver's eval_type and ap_version settings, which make its tests report a detector's mAP.
#pragma once

#include "io/proto/definitions.h"
#include "runtime/reports/average_precision.h"

namespace crema {

// Checks that both settings are valid, and that they suit this test net.
void CheckEvalType(const SolverDefinition& solver, const Net& test);

// Returns a tally for the net's detections. It collects nothing unless eval_type is "detection".
DetectionTally TallyFor(const proto::SolverParameter& settings, const Net& test);

}  // namespace crema
