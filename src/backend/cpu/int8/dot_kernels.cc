#include "backend/cpu/int8/dot_kernels.h"

#include <array>
#include <bit>
#include <vector>

#include "backend/cpu/int8/dot_tiles.h"
#include "core/host/instruction_sets.h"

namespace crema::cpu {
namespace {

// The plain C++ kernel. It has the tile and word sizes of AVX-512's VNNI, so that every machine
// tests that packing.
struct Portable {
  static constexpr int kLanes = 16, kVectors = 4, kValuesPerWord = 4;
  using Sums = std::array<int32_t, kLanes>;
  using Word = std::array<uint8_t, kValuesPerWord>;

  static const int8_t* Load(const int8_t* b) { return b; }
  static Word Splat(int32_t word) { return std::bit_cast<Word>(word); }
  [[gnu::noinline]] static Sums Dot(Sums sums, Word a, const int8_t* b) {
    for (int32_t& sum : sums) {
      for (const uint8_t value : a) sum += value * *b++;
    }
    return sums;
  }
};
constexpr DotKernel kPortableDots = DotTiles<Portable>::Kernel("portable", 32);

#ifdef __x86_64__
// Cores before Zen 3 and Skylake have one integer multiplier beside two for floats, so there the
// kernel gains only where float32 waits for memory.
DotKernel Avx2DotsOnHost() {
  DotKernel kernel = kAvx2Dots;
  if (__builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h") ||
      __builtin_cpu_is("haswell") || __builtin_cpu_is("broadwell"))
    kernel.cycles *= 2;
  return kernel;
}
#endif

}  // namespace

std::span<const DotKernel* const> DotKernels() {
  static const std::vector<const DotKernel*> kernels = [] {
    std::vector<const DotKernel*> supported;
#ifdef __x86_64__
    const InstructionSets& sets = InstructionSets::OfHost();
    if (sets.avx512_vnni) supported.push_back(&kAvx512VnniDots);
    if (sets.avx_vnni) supported.push_back(&kAvxVnniDots);
    static const DotKernel avx2 = Avx2DotsOnHost();
    if (sets.avx2) supported.push_back(&avx2);
#endif
    supported.push_back(&kPortableDots);
    return supported;
  }();
  return kernels;
}

}  // namespace crema::cpu
