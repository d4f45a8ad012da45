#pragma once

#include <cstdint>

#include "backend/cpu/matrix/copy_kernels.h"
#include "backend/cpu/thread_pool.h"

namespace crema::cpu {

// Transposes `first` and the matrices that follow it, `batch` in all. With the channels as one side
// and the positions as the other, this converts between Caffe's order and channels-last.
void TransposeMatrices(ThreadPool& pool, int64_t batch, const Transposition& first);

}  // namespace crema::cpu
