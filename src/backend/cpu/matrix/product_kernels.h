// The innermost loops of matrix products.
#pragma once

#include <cstdint>

#include "backend/cpu/epilogue.h"
#include "backend/cpu/prefetch_queue.h"

namespace crema::cpu {

// The register tile is this many rows by one panel of columns.
inline constexpr int kTileRows = 6;

// The kernel advances its prefetches once in this many steps through the depth.
inline constexpr int kStepsPerAdvance = 16;
constexpr int64_t AdvancesInPanel(int64_t rows, int64_t depth) {
  return DivideUp(rows, kTileRows) * (depth / kStepsPerAdvance);
}

// Returns the number of floats in a vector of the instruction set in use.
int VectorLanes();
// Returns the width of the panels that a matrix with `columns` columns is cut into. The width is a
// whole number of vectors.
int PanelWidth(int64_t columns);

// c[c_rows[i] + j] = epilogue(Σₖ a[a_rows[i] + a_depth[k]] · b[k·b_stride + j])
struct PanelProduct {
  int64_t rows, columns, depth;  // No more columns than a panel has.
  const float* a;
  const int64_t *a_rows, *a_depth;
  const float* b;  // Its rows are read in whole vectors.
  int64_t b_stride;
  float* c;
  const int64_t* c_rows;
  Epilogue epilogue;

  // The kernel prefetches `upcoming`, which the very next product reads, and also advances
  // `prefetches`, which later work reads.
  const float* upcoming = nullptr;
  int64_t upcoming_count = 0;
  PrefetchQueue* prefetches = nullptr;
};
void MultiplyPanel(const PanelProduct& product);

// c[i·c_stride + j] (+)= Σₖ a[i·a_stride + k] · b[j·b_stride + k]. With only a few rows, reading b
// once where it lies beats packing it.
struct DotProducts {
  int64_t rows, columns, depth;
  const float* a;
  int64_t a_stride;
  const float* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  bool accumulate;
};
void MultiplyDots(const DotProducts& product);

}  // namespace crema::cpu
