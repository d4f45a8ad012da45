// Exact matrix products of unsigned activations (a) and signed weights (b), summed in 32 bits.
//
// The depth is cut into words. A word of a is 32 bits, and holds four bytes, or two 16-bit values
// where the instruction set has no exact product of bytes. A word of b has one byte for each value
// in a word of a.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace crema::cpu {

// c[i·c_stride + j] = start[j] + Σₖ dot(a's word at a_rows[i] + a_words[k], word j of b's row k)
struct DotProduct {
  int64_t rows, vectors, words;  // The columns are whole vectors.
  const std::byte* a;
  const int64_t *a_rows, *a_words;
  const int8_t* b;
  int64_t b_stride;
  const int32_t* start;
  int32_t* c;
  int64_t c_stride;
};

struct DotKernel {
  const char* name;
  int lanes, most_vectors, values_per_word;
  double cycles;  // The cost of one vector of words. A float32 vector multiply-add costs 0.5.
  void (*multiply)(const DotProduct& product);
};

// Returns the kernels that this CPU can run, the fastest first. The last is plain C++.
std::span<const DotKernel* const> DotKernels();

// Each is compiled for its own instruction set.
extern const DotKernel kAvx512VnniDots, kAvxVnniDots, kAvx2Dots;

}  // namespace crema::cpu
