#include "core/host/instruction_sets.h"

#include "core/speed_ups.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace crema {
namespace {

InstructionSets Detect() {
  InstructionSets sets;
#ifdef __x86_64__
  sets.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  sets.avx512 = IsEnabled(SpeedUp::kAvx512) && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  if (!IsEnabled(SpeedUp::kVnni)) return sets;
  sets.avx512_vnni = sets.avx512 && __builtin_cpu_supports("avx512vnni");
  // Clang's __builtin_cpu_supports has no name for AVX-VNNI before version 18.
  unsigned features = 0, unused = 0;
  sets.avx_vnni = sets.avx2 && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) &&
                  (features & bit_AVXVNNI);
#endif
  return sets;
}

}  // namespace

const InstructionSets& InstructionSets::OfHost() {
  static const InstructionSets sets = Detect();
  return sets;
}

}  // namespace crema
