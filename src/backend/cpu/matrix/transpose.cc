#include "backend/cpu/matrix/transpose.h"

#include <algorithm>

#include "backend/cpu/partition.h"

namespace crema::cpu {

void TransposeMatrices(ThreadPool& pool, int64_t batch, const Transposition& first) {
  const int64_t rows = first.rows, columns = first.columns;
  if (rows == 0 || columns == 0) return;
  constexpr int64_t kBlockValues = 4096;
  const int64_t height = std::min(rows, RoundUp(kBlockValues / std::min<int64_t>(columns, 64), 16));
  const int64_t width = std::min(columns, RoundUp(kBlockValues / height, 16));
  const int64_t down = DivideUp(rows, height), across = DivideUp(columns, width);
  ParallelFor(pool, batch * across * down, height * width, [&](Range blocks, int) {
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      const int64_t i = block % down * height, j = block / down % across * width;
      const int64_t matrix = block / down / across;
      Transposition part = first;
      part.rows = std::min(height, rows - i);
      part.columns = std::min(width, columns - j);
      part.from += (matrix * rows + i) * first.from_stride + j;
      part.to.data += (matrix * columns + j) * first.to_stride + i;
      Transpose(part);
    }
  });
}

}  // namespace crema::cpu
