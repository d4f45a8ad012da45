#pragma once

#include <cstdint>

#include "backend/cpu/thread_pool.h"
#include "core/tensor.h"

namespace crema::cpu {

// Transposes `batch` dense matrices: to[n][j][i] (+)= from[n][i][j]. With the channels as one side
// and the positions as the other, this converts between planar and channels-last.
void TransposeMatrices(ThreadPool& pool, int64_t batch, int64_t rows, int64_t columns,
                       const float* from, Sink<float> to);

}  // namespace crema::cpu
