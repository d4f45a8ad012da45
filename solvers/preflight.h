// Checks that run before training starts, so that a mistake is not found hours into it.
#pragma once

#include "io/proto/definitions.h"
#include "runtime/net.h"

namespace crema {

// Throws if the snapshot format cannot hold the weights or the solver's state. The state has
// `histories` values for each weight, and one more if there is a moving average.
void RequireSnapshotsFit(const SolverDefinition& solver, const Model& model, int histories);

// Warns of hidden layers whose weights are all zeros, because they have no weight_filler and were
// not loaded. A last layer is exempt, since it learns well enough from zeros.
void WarnOfZeroWeights(const Model& model);

// Warns of data layers in Python or a plugin, whose records crema cannot divide among the ranks.
void WarnOfUnsharedData(const Model& model);

// Each returns a text that must be equal on all ranks of a job. See RequireConsensus.
std::string Fingerprint(const Model& model);
std::string Fingerprint(proto::SolverParameter settings);

}  // namespace crema
