// The nets that a solver prototxt names, each with its phase, level and stages.
#pragma once

#include <vector>

#include "io/proto/definitions.h"

namespace crema {

class Net;
class SolverState;
struct Context;

// What a solver works on.
struct SolverNets {
  // Those that the definition names. `keep` is for the training net.
  static SolverNets Build(const SolverDefinition& solver, Context context,
                          const SolverState* resumed = nullptr,
                          const std::vector<std::string>& keep = {});

  NetDefinition definition;  // Of the training net.
  std::shared_ptr<Net> training;
  std::vector<std::shared_ptr<Net>> tests;
};

// Where the files of its `weights` are, in order.
std::vector<std::string> StartingWeightsOf(const SolverDefinition& solver);

// The training net and then the test nets, each in its state, and fitted to those weights files.
std::vector<NetDefinition> NetsOf(const SolverDefinition& solver,
                                  const std::vector<std::string>& weights);

}  // namespace crema
