// The loops of every DotKernel. An instruction set `Set` supplies:
//
//   kLanes, kVectors, kValuesPerWord
//   Sums                          a vector of kLanes 32-bit integers
//   Load(const int8_t*)           kLanes words of b
//   Splat(int32_t)                one word of a, in every lane
//   Dot(sums, a, b)
//
// The files that include this have compiler flags of their own. So it calls no inline function of
// another header: the linker could take that copy for the rest of the program.
#pragma once

#include "backend/cpu/int8/dot_kernels.h"

namespace crema::cpu {

template <class Set>
class DotTiles {
 public:
  static constexpr DotKernel Kernel(const char* name, double cycles) {
    return {name, Set::kLanes, Set::kVectors, Set::kValuesPerWord, cycles, Multiply};
  }

 private:
  static constexpr int kMostRows = 6;

  // A run of tiles of one height, and the weights that they prefetch for the next product.
  struct Tiles {
    int64_t first_row, count, height;
    const int8_t* upcoming;
    int64_t pace;  // How many bytes `upcoming` advances for each word that is multiplied.
  };

  static void Multiply(const DotProduct& p) {
    // Rows are shared out evenly, since a short tile does little for each weight that it loads.
    const int64_t tiles = (p.rows + kMostRows - 1) / kMostRows;
    const int64_t height = p.rows / tiles, taller = p.rows % tiles;
    // The weights that follow these in memory are the next to be used.
    const int8_t* upcoming = p.b + p.words * p.b_stride;
    const int64_t pace = (p.b_stride + tiles - 1) / tiles;
    if (taller > 0) Choose(p, {0, taller, height + 1, upcoming, pace});
    Choose(p, {taller * (height + 1), tiles - taller, height, upcoming + taller * pace * p.words,
               pace});
  }

  template <int kRows = kMostRows, int kVectors = Set::kVectors>
  static void Choose(const DotProduct& p, const Tiles& tiles) {
    if constexpr (kRows > 1) {
      if (tiles.height < kRows) return Choose<kRows - 1, kVectors>(p, tiles);
    }
    if constexpr (kVectors > 1) {
      if (p.vectors < kVectors) return Choose<kRows, kVectors - 1>(p, tiles);
    }
    MultiplyTiles<kRows, kVectors>(p, tiles);
  }

  template <int kRows, int kVectors>
  [[gnu::noinline]] static void MultiplyTiles(const DotProduct& p, const Tiles& tiles) {
    const int8_t* upcoming = tiles.upcoming;
    for (int64_t tile = 0; tile < tiles.count; ++tile)
      MultiplyTile<kRows, kVectors>(p, tiles.first_row + tile * kRows, upcoming, tiles.pace);
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void MultiplyTile(const DotProduct& p, int64_t row,
                                                  const int8_t*& upcoming, int64_t pace) {
    using Sums = typename Set::Sums;
    const std::byte* a[kRows];
    Sums sums[kRows][kVectors];
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      a[i] = p.a + p.a_rows[row + i];
#pragma GCC unroll 8
      for (int j = 0; j < kVectors; ++j) sums[i][j] = Read<Sums>(p.start + j * Set::kLanes);
    }
    const int8_t* b = p.b;
    const int64_t b_stride = p.b_stride;
    for (const int64_t *word = p.a_words, *end = word + p.words; word != end; ++word) {
      __builtin_prefetch(upcoming, 0, 2);
      decltype(Set::Load(b)) right[kVectors];
#pragma GCC unroll 8
      for (int j = 0; j < kVectors; ++j)
        right[j] = Set::Load(b + j * Set::kLanes * Set::kValuesPerWord);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const auto left = Set::Splat(Read<int32_t>(a[i] + *word));
#pragma GCC unroll 8
        for (int j = 0; j < kVectors; ++j) sums[i][j] = Set::Dot(sums[i][j], left, right[j]);
      }
      b += b_stride;
      upcoming += pace;
    }
    int32_t* const c = p.c + row * p.c_stride;
    const int64_t c_stride = p.c_stride;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < kVectors; ++j) {
        const Sums sum = sums[i][j];
        __builtin_memcpy(c + i * c_stride + j * Set::kLanes, &sum, sizeof sum);
      }
    }
  }

  template <class T>
  static T Read(const void* from) {
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }
};

}  // namespace crema::cpu
