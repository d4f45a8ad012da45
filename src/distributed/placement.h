// Decides where on its machine each rank of an MPI job runs. These functions are collective, so
// every rank must call them.
#pragma once

#include "backend/group.h"

namespace crema {

// Returns the number of lower ranks on this machine.
int LocalRank(Group& group);

// Divides the CPUs among the ranks that may use the same ones, and sets this rank's affinity to its
// part. Returns the number of threads that this rank should use.
int ShareOutCpus(Group& group);

}  // namespace crema
