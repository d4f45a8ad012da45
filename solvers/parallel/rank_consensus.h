// Decisions that the ranks of a job take together, on the host. These functions are collective, so
// every rank must call them. With a null group, they return this rank's own value.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "solvers/solver_observer.h"

namespace crema {

// An error that all ranks throw together, in the same words.
class ConsensusError : public Error {
 public:
  using Error::Error;
};

// Each fact is a name, such as "net", and a text. Throws, naming the rank, if any rank's text
// differs from rank 0's.
void RequireConsensus(Group& group, const std::vector<std::pair<std::string, std::string>>& facts);

// Returns the weighted mean of the ranks' results. `weight` is the weight of this rank's result.
Evaluation MeanOverRanks(Group* group, const Evaluation& own, double weight = 1);

// Returns the first of the ranks' texts that is not empty, prefixed with that rank's number.
std::string FirstOverRanks(Group* group, const std::string& own);

struct ConsensusRequests {
  bool snapshot = false, stop = false;
};
// Combines the ranks' requests: a flag is set if any rank asks for it.
ConsensusRequests RequestsOverRanks(Group* group, SolverObserver::Request own);

}  // namespace crema
