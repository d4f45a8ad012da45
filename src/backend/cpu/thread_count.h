#pragma once

#include <filesystem>

namespace crema::cpu {

// Returns the number of CPUs in the affinity mask, capped by a container's CPU quota. As in Caffe,
// OPENBLAS_NUM_THREADS, or else OMP_NUM_THREADS, caps it too.
int DefaultThreadCount();

// Returns the quota of the cgroup in that folder, rounded up to whole CPUs, or INT_MAX for none.
int QuotaOf(const std::filesystem::path& control_group);

}  // namespace crema::cpu
