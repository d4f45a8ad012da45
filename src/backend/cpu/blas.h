#pragma once

#include "backend/cpu/thread_pool.h"
#include "backend/device.h"

namespace crema::cpu {

// Computes the product with single-threaded OpenBLAS calls on the pool's threads. It takes only
// float32 and float64.
void BlasMultiply(ThreadPool& pool, const MatrixProduct& product);

// Ends the threads that OpenBLAS starts for each core as it loads. They spin for a tenth of a
// second, which halves the speed of a short run. Only a program that uses OpenBLAS for nothing else
// may call this.
void StopBlasThreads();

}  // namespace crema::cpu
