#pragma once

#include "backend/cpu/cpu_device.h"

namespace crema::cpu {

// sums[matrix·sums_stride + j] (+)= Σᵢ from[(matrix·rows + i)·stride + j], by all threads.
struct ColumnSums {
  int64_t matrices, rows, columns;
  const float* from;
  int64_t stride;
  Sink<float> sums;
  int64_t sums_stride = 0;
};
void SumColumns(CpuDevice& device, const ColumnSums& job);

}  // namespace crema::cpu
