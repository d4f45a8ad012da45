// VNNI in 256 bits, as on Intel's Core since Alder Lake.
#ifdef __x86_64__
#include <immintrin.h>

#include "backend/cpu/int8/dot_tiles.h"

namespace crema::cpu {
namespace {

struct AvxVnni {
  static constexpr int kLanes = 8, kVectors = 2, kValuesPerWord = 4;
  using Sums [[gnu::vector_size(32)]] = int32_t;

  static __m256i Load(const int8_t* b) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(b));
  }
  static __m256i Splat(int32_t word) { return _mm256_set1_epi32(word); }
  static Sums Dot(Sums sums, __m256i a, __m256i b) {
    return Sums(_mm256_dpbusd_avx_epi32(__m256i(sums), a, b));
  }
};

}  // namespace

constexpr DotKernel kAvxVnniDots = DotTiles<AvxVnni>::Kernel("avx_vnni", 0.5);

}  // namespace crema::cpu
#endif
