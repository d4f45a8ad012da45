// VNNI in 512 bits, as on Xeons since Cascade Lake and on AMD's cores since Zen 4.
#ifdef __x86_64__
#include <immintrin.h>

#include "backend/cpu/int8/dot_tiles.h"

namespace crema::cpu {
namespace {

struct Avx512Vnni {
  static constexpr int kLanes = 16, kVectors = 4, kValuesPerWord = 4;
  using Sums [[gnu::vector_size(64)]] = int32_t;

  static __m512i Load(const int8_t* b) { return _mm512_loadu_si512(b); }
  static __m512i Splat(int32_t word) { return _mm512_set1_epi32(word); }
  static Sums Dot(Sums sums, __m512i a, __m512i b) {
    return Sums(_mm512_dpbusd_epi32(__m512i(sums), a, b));
  }
};

}  // namespace

constexpr DotKernel kAvx512VnniDots = DotTiles<Avx512Vnni>::Kernel("avx512_vnni", 0.5);

}  // namespace crema::cpu
#endif
