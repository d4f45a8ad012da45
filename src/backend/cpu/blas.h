#pragma once

#include "backend/cpu/thread_pool.h"
#include "backend/device.h"

namespace crema::cpu {

// The product by OpenBLAS, which runs single-threaded inside the pool. Float32 and float64 only.
void BlasMultiply(ThreadPool& pool, const MatrixProduct& product);

// OpenBLAS starts a thread for each core as it loads, and they spin for a tenth of a second. That
// halves the speed of a short run. Only a program that uses OpenBLAS for nothing else may end them.
void StopBlasThreads();

}  // namespace crema::cpu
