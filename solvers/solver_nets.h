// The nets that a solver prototxt names, each with its phase, level and stages.
#pragma once

#include <vector>

#include "io/proto/definitions.h"

namespace crema {

class Net;
class SolverState;
struct Context;

// A solver's training net and test nets.
struct SolverNets {
  // Builds the nets that the solver names. `keep` is the training net's NetOptions::keep.
  static SolverNets Build(const SolverDefinition& solver, Context context,
                          const SolverState* resumed = nullptr,
                          const std::vector<std::string>& keep = {});

  NetDefinition definition;  // Of the training net.
  std::shared_ptr<Net> training;
  std::vector<std::shared_ptr<Net>> tests;
};

// Returns the resolved paths of the files in the solver's `weights` field, in order.
std::vector<std::string> StartingWeightsOf(const SolverDefinition& solver);

// Returns the definitions of the training net and then the test nets, each with its NetState set.
// They are adapted to the `weights` files by StoredWeights::Fit.
std::vector<NetDefinition> NetsOf(const SolverDefinition& solver,
                                  const std::vector<std::string>& weights);

}  // namespace crema
