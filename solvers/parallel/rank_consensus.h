// What the ranks of a job settle between them on the host. Every rank calls each of these at once.
// With no group, they return what they are given.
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

// Each fact is a name, such as "net", and a text. Throws, naming the rank, unless all have rank
// 0's.
void RequireConsensus(Group& group, const std::vector<std::pair<std::string, std::string>>& facts);

// The mean of the ranks' results, each of which counts `weight` times.
Evaluation MeanOverRanks(Group* group, const Evaluation& own, double weight = 1);

// The first of the ranks' texts that is not empty, with the rank's number before it.
std::string FirstOverRanks(Group* group, const std::string& own);

struct ConsensusRequests {
  bool snapshot = false, stop = false;
};
// What any rank wants.
ConsensusRequests RequestsOverRanks(Group* group, SolverObserver::Request own);

}  // namespace crema
