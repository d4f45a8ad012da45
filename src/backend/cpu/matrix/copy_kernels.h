// Kernels that rearrange or add up matrices.
#pragma once

#include <cstdint>

#include "backend/cpu/epilogue.h"
#include "core/tensor.h"

namespace crema::cpu {

// Copies the matrix from[row_offsets[i] + column_offsets[j]] into panels of `width` columns:
// to[j/width·panel_stride + i·width + j%width]. Zeros fill up the last vector of each row.
struct PanelCopy {
  int64_t rows, columns;
  const float* from;
  const int64_t* row_offsets;
  const int64_t* column_offsets;  // Increasing.
  float* to;
  int64_t width;  // A multiple of the vector length.
  int64_t panel_stride;
};
void PackPanels(const PanelCopy& copy);

// to[j·to_stride + i] (+)= from[i·from_stride + j]
struct Transposition {
  int64_t rows, columns;
  const float* from;
  int64_t from_stride;
  Sink<float> to;
  int64_t to_stride;
};
void Transpose(const Transposition& transposition);

// sums[j] = epilogue(Σᵢ from[i·stride + j]), where j is the channel.
void SumRows(const float* from, int64_t rows, int64_t columns, int64_t stride,
             const Epilogue& epilogue, float* sums);

}  // namespace crema::cpu
