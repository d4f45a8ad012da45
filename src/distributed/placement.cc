#include "distributed/placement.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "core/check.h"

namespace crema {
namespace {

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// By default, Open MPI binds a rank to as little as one core, which suits only single-threaded
// programs. In that case, the ranks share out the launcher's CPUs instead.
std::vector<int> UsableCpus() {
  const bool is_bound_by_default = std::getenv("OMPI_MCA_orte_bound_at_launch") &&
                                   !std::getenv("OMPI_MCA_hwloc_base_binding_policy") &&
                                   !std::getenv("OMPI_MCA_rmaps_base_mapping_policy") &&
                                   !std::getenv("OMPI_MCA_hwloc_base_cpu_set");
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(is_bound_by_default ? getppid() : 0, sizeof allowed, &allowed);
  // Sorted so that a core's hardware threads stay together.
  std::vector<std::pair<int, int>> by_core;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    int first_sibling = cpu;
    std::ifstream(Text("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list")) >>
        first_sibling;
    by_core.emplace_back(first_sibling, cpu);
  }
  std::ranges::sort(by_core);
  std::vector<int> cpus(by_core.size());
  std::ranges::transform(by_core, cpus.begin(), &std::pair<int, int>::second);
  return cpus;
}

// Returns this rank's index among the ranks that pass the same text, and the number of such ranks.
std::pair<int, int> PlaceAmongEquals(Group& group, const std::string& text) {
  const std::vector<std::string> all = group.Gather(text);
  return {std::count(all.begin(), all.begin() + group.rank(), text), std::ranges::count(all, text)};
}

}  // namespace

int LocalRank(Group& group) { return PlaceAmongEquals(group, HostName()).first; }

int ShareOutCpus(Group& group) {
  const std::vector<int> cpus = UsableCpus();
  std::string text = HostName();
  for (const int cpu : cpus) text += Text(' ', cpu);
  const auto [place, sharers] = PlaceAmongEquals(group, text);
  const int count = static_cast<int>(cpus.size());
  if (count < sharers) return 1;
  const int first = count * place / sharers, last = count * (place + 1) / sharers;
  cpu_set_t own;
  CPU_ZERO(&own);
  for (int i = first; i < last; ++i) CPU_SET(cpus[i], &own);
  sched_setaffinity(0, sizeof own, &own);
  return last - first;
}

}  // namespace crema
