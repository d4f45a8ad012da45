#include "backend/cpu/matrix/column_sums.h"

#include <algorithm>

#include "backend/cpu/matrix/copy_kernels.h"
#include "backend/cpu/partition.h"

namespace crema::cpu {

void SumColumns(CpuDevice& device, const ColumnSums& job) {
  // A band of rows must stay in the cache from one vector of columns to the next. Wide rows compete
  // for the cache's sets, so their bands are shorter.
  const int64_t band_rows = job.stride < 128 ? 32 : 8;
  ThreadPool& pool = device.pool();
  const int64_t parts =
      DivideUp(TaskCount(pool, job.matrices * job.rows, job.columns), job.matrices);
  const int64_t stride = RoundUp(job.columns, kFloatsPerLine);
  float* partials = ScratchArrays(device, job.matrices * parts * stride)[0];
  ParallelFor(pool, job.matrices * parts, job.rows / parts * job.columns, [&](Range own, int) {
    for (int64_t part = own.begin; part < own.end; ++part) {
      const float* from = job.from + part / parts * job.rows * job.stride;
      float* sums = partials + part * stride;
      std::fill_n(sums, job.columns, 0.0f);
      ForEachBlock(PartOf(job.rows, part % parts, parts), band_rows, band_rows, [&](Range band) {
        SumRows(from + band.begin * job.stride, band.size(), job.columns, job.stride,
                {.addend = sums}, sums);
      });
    }
  });
  for (int64_t matrix = 0; matrix < job.matrices; ++matrix) {
    float* sums = job.sums.data + matrix * job.sums_stride;
    SumRows(partials + matrix * parts * stride, parts, job.columns, stride,
            {.addend = job.sums.accumulate ? sums : nullptr}, sums);
  }
}

}  // namespace crema::cpu
