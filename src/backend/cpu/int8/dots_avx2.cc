// AVX2's product of bytes saturates when it adds a pair, so this multiplies in 16 bits instead.
#ifdef __x86_64__
#include <immintrin.h>

#include "backend/cpu/int8/dot_tiles.h"

namespace crema::cpu {
namespace {

struct Avx2 {
  static constexpr int kLanes = 8, kVectors = 2, kValuesPerWord = 2;
  using Sums [[gnu::vector_size(32)]] = int32_t;

  static __m256i Load(const int8_t* b) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(b)));
  }
  static __m256i Splat(int32_t word) { return _mm256_set1_epi32(word); }
  static Sums Dot(Sums sums, __m256i a, __m256i b) { return sums + Sums(_mm256_madd_epi16(a, b)); }
};

}  // namespace

constexpr DotKernel kAvx2Dots = DotTiles<Avx2>::Kernel("avx2", 0.6);

}  // namespace crema::cpu
#endif
