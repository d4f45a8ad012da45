// What is found before training starts, and not hours into it.
#pragma once

#include "io/proto/definitions.h"
#include "runtime/net.h"

namespace crema {

// Throws if the snapshots' format cannot hold the weights, or the state: `histories` times as
// much, and the moving average.
void RequireSnapshotsFit(const SolverDefinition& solver, const Model& model, int histories);

// Warns of hidden layers that have no weight_filler, and whose weights nothing has loaded. A last
// layer learns well enough from zeros.
void WarnOfZeroWeights(const Model& model);

// Warns of data layers in Python or a plugin, whose records the ranks of a job cannot share out.
void WarnOfUnsharedData(const Model& model);

// What must be the same on all ranks of a job.
std::string Fingerprint(const Model& model);
std::string Fingerprint(proto::SolverParameter settings);

}  // namespace crema
