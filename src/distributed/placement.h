// Where on its machine each rank of an MPI job runs. Every rank calls these at once.
#pragma once

#include "backend/group.h"

namespace crema {

// How many earlier ranks are on this machine.
int LocalRank(Group& group);

// Ranks that may use the same CPUs take a part of them each, by their affinity. Returns the number
// of threads that suits this rank.
int ShareOutCpus(Group& group);

}  // namespace crema
