#include "backend/cpu/blas.h"

#include <cblas.h>

#include <algorithm>
#include <limits>
#include <mutex>

#include "core/check.h"

// OpenBLAS calls this itself before a fork. Its builds with no threads do not have it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] int blas_thread_shutdown_();

namespace crema::cpu {
namespace {

constexpr int64_t kMultiplyAddsPerTask = 1 << 18;

// Computes the block of the result with `rows` rows from `row` and `columns` columns from `column`.
template <class T>
void MultiplyBlock(const MatrixProduct& p, int64_t matrix, int64_t row, int64_t rows,
                   int64_t column, int64_t columns) {
  const T* a = static_cast<const T*>(p.a.data) + matrix * p.a.batch_stride +
               row * (p.a.transposed ? 1 : p.a.stride);
  const T* b = static_cast<const T*>(p.b.data) + matrix * p.b.batch_stride +
               column * (p.b.transposed ? p.b.stride : 1);
  T* c = p.c.as<T>().data + matrix * p.c_batch_stride + row * p.c_stride + column;
  const auto call = [&](auto gemm) {
    gemm(CblasRowMajor, p.a.transposed ? CblasTrans : CblasNoTrans,
         p.b.transposed ? CblasTrans : CblasNoTrans, rows, columns, p.depth, 1, a, p.a.stride, b,
         p.b.stride, p.c.accumulate ? 1 : 0, c, p.c_stride);
  };
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
}

void UseOneBlasThread() {
  static std::once_flag once;
  std::call_once(once, openblas_set_num_threads, 1);
}

}  // namespace

void StopBlasThreads() {
  UseOneBlasThread();
  if (blas_thread_shutdown_) blas_thread_shutdown_();
}

void BlasMultiply(ThreadPool& pool, const MatrixProduct& product) {
  UseOneBlasThread();
  const MatrixProduct& p = product;
  const int64_t largest =
      std::max({p.rows, p.columns, p.depth, p.a.stride, p.b.stride, p.c_stride});
  Require(largest <= std::numeric_limits<blasint>::max(), "a matrix side of ", largest,
          " is past the limit of OpenBLAS");

  // Split the longer side, so that each thread packs little of the other operand.
  const int64_t side = std::max(p.rows, p.columns);
  const int64_t most = std::max<int64_t>(1, std::min(side, DivideUp(pool.size(), p.batch)));
  const int64_t parts =
      std::clamp<int64_t>(p.rows * p.columns * p.depth / kMultiplyAddsPerTask, 1, most);
  pool.Run(p.batch * parts, [&](int64_t task, int) {
    const int64_t first = side * (task % parts) / parts;
    const int64_t size = side * (task % parts + 1) / parts - first;
    VisitReal(p.dtype, [&]<class T>() {
      if (p.rows == side) {
        MultiplyBlock<T>(p, task / parts, first, size, 0, p.columns);
      } else {
        MultiplyBlock<T>(p, task / parts, 0, p.rows, first, size);
      }
    });
  });
}

}  // namespace crema::cpu
