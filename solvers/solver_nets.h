// The nets that a solver prototxt names, each with its phase, level and stages.
#pragma once

#include <vector>

#include "io/definitions.h"

namespace crema {

NetDefinition TrainingNetOf(const SolverDefinition& solver);

// One for each test_iter: the inline test nets, those in files, and then copies of the shared net.
std::vector<NetDefinition> TestNetsOf(const SolverDefinition& solver);

}  // namespace crema
