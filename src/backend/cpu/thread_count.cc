#include "backend/cpu/thread_count.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <fstream>

#include "backend/cpu/thread_pool.h"

namespace crema::cpu {

int QuotaOf(const std::filesystem::path& control_group) {
  double quota = 0, period = 0;
  // Try the file of cgroup v2, and then those of v1.
  if (!(std::ifstream(control_group / "cpu.max") >> quota >> period)) {
    std::ifstream(control_group / "cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(control_group / "cpu/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::min<double>(std::ceil(quota / period), INT_MAX));
}

int DefaultThreadCount() {
  static const int quota = QuotaOf("/sys/fs/cgroup");
  const int cpus = std::min(AffinityCount(), quota);
  for (const char* variable : {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* text = std::getenv(variable);
    if (const int limit = text ? std::atoi(text) : 0; limit > 0) return std::min(limit, cpus);
  }
  return cpus;
}

}  // namespace crema::cpu
