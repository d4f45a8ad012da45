#pragma once

#include "backend/cpu/thread_pool.h"
#include "backend/device.h"

namespace crema::cpu {

// The product by OpenBLAS, which runs single-threaded inside the pool. Float32 and float64 only.
void BlasMultiply(ThreadPool& pool, const MatrixProduct& product);

}  // namespace crema::cpu
