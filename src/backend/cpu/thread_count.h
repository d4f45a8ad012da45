#pragma once

#include <filesystem>

namespace crema::cpu {

// How many threads to use unless told: the CPUs of the affinity mask, but no more than a
// container's quota pays for, or than OPENBLAS_NUM_THREADS or else OMP_NUM_THREADS says, as they do
// for Caffe.
int DefaultThreadCount();

// The CPU quota of the control group in that folder, rounded up, or INT_MAX if it has none.
int QuotaOf(const std::filesystem::path& control_group);

}  // namespace crema::cpu
