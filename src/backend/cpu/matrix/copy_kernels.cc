#include "backend/cpu/matrix/copy_kernels.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/matrix/copy_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

// Transposes work on 4×4 squares of 128-bit vectors, within which every target shuffles cheaply.
using Quad = hn::CappedTag<float, 4>;
constexpr int kSide = hn::MaxLanes(Quad());

// to[j·to_stride + i] (+)= row(i)[j], for i and j below kSide.
template <class Row>
HWY_INLINE void TransposeSquare(const Row& row, Sink<float> to, int64_t to_stride) {
  const Quad quad;
  hn::Vec<Quad> v[kSide];
  CREMA_UNROLL for (int i = 0; i < kSide; ++i) v[i] = hn::LoadU(quad, row(i));
#if HWY_TARGET != HWY_SCALAR
  CREMA_UNROLL for (int shuffle = 0; shuffle < 2; ++shuffle) {
    const auto a = v[0], b = v[1], c = v[2], d = v[3];
    v[0] = hn::InterleaveLower(quad, a, c);
    v[1] = hn::InterleaveUpper(quad, a, c);
    v[2] = hn::InterleaveLower(quad, b, d);
    v[3] = hn::InterleaveUpper(quad, b, d);
  }
#endif
  CREMA_UNROLL for (int j = 0; j < kSide; ++j) {
    float* line = to.data + j * to_stride;
    hn::StoreU(to.accumulate ? hn::Add(v[j], hn::LoadU(quad, line)) : v[j], quad, line);
  }
}

HWY_INLINE bool Consecutive(const int64_t* offsets, int64_t count) {
  for (int64_t i = 1; i < count; ++i) {
    if (offsets[i] != offsets[0] + i) return false;
  }
  return true;
}

// Packs rows [begin, end) of one vector of columns that are not adjacent in memory.
HWY_INLINE void GatherColumns(const PanelCopy& p, int64_t begin, int64_t end,
                              const int64_t* columns, int64_t count, float* to) {
  if (count < kLanes) {
    for (int64_t i = begin; i < end; ++i) Store(Zeros(), to + i * p.width);
  }
  for (int64_t i = begin; i < end;) {
    const bool square = i + kSide <= end && Consecutive(p.row_offsets + i, kSide);
    int64_t done = 0;
    for (; square && done + kSide <= count; done += kSide) {
      const float* from = p.from + p.row_offsets[i];
      TransposeSquare([&](int j) { return from + columns[done + j]; },
                      {to + i * p.width + done, false}, p.width);
    }
    for (const int64_t next = i + (square ? kSide : 1); i < next; ++i) {
      const float* from = p.from + p.row_offsets[i];
      for (int64_t j = done; j < count; ++j) to[i * p.width + j] = from[columns[j]];
    }
  }
}

// Transposes a matrix of three rows. Nearly every net begins with three channels, which are too few
// for TransposeSquare.
HWY_INLINE void InterleaveColours(const Transposition& t) {
  const float *first = t.from, *second = first + t.from_stride, *third = second + t.from_stride;
  int64_t j = 0;
  for (; j + kLanes <= t.columns; j += kLanes) {
    hn::StoreInterleaved3(Load(first + j), Load(second + j), Load(third + j), Floats(),
                          t.to.data + 3 * j);
  }
  for (; j < t.columns; ++j) {
    for (int i = 0; i < 3; ++i) t.to.data[3 * j + i] = t.from[i * t.from_stride + j];
  }
}

}  // namespace

HWY_FLATTEN void PackPanels(const PanelCopy& copy) {
  const PanelCopy p = copy;
  // When the source's rows are contiguous, working in bands of rows keeps the reads near each
  // other. When its columns are contiguous, bands would cut every sequential read short.
  const bool by_rows = p.columns > 1 && Consecutive(p.column_offsets, 2);
  const int64_t band = by_rows ? 8 : p.rows;
  for (int64_t begin = 0; begin < p.rows; begin += band) {
    const int64_t end = std::min(begin + band, p.rows);
    float* panel = p.to;
    for (int64_t first = 0; first < p.columns; first += p.width, panel += p.panel_stride) {
      ForEachVector(std::min(p.width, p.columns - first), [&](int64_t j, auto lanes) HWY_ATTR {
        const int64_t* columns = p.column_offsets + first + j;
        const int64_t count = std::min<int64_t>(kLanes, p.columns - first - j);
        if (columns[count - 1] - columns[0] != count - 1) {
          return GatherColumns(p, begin, end, columns, count, panel + j);
        }
        const float* from = p.from + columns[0];
        for (int64_t i = begin; i < end; ++i) {
          Store(lanes.Load(from + p.row_offsets[i]), panel + i * p.width + j);
        }
      });
    }
  }
}

HWY_FLATTEN void Transpose(const Transposition& transposition) {
  const Transposition t = transposition;
  if (t.rows == 3 && t.to_stride == 3 && !t.to.accumulate) return InterleaveColours(t);
  const int64_t rows = t.rows / kSide * kSide, columns = t.columns / kSide * kSide;
  // Blocking uses each cache line of the source and the target in full before it is evicted.
  constexpr int64_t kBlock = 32;
  for (int64_t block = 0; block < t.columns; block += kBlock) {
    for (int64_t top = 0; top < rows; top += kBlock) {
      for (int64_t j = block; j < std::min(block + kBlock, columns); j += kSide) {
        for (int64_t i = top; i < std::min(top + kBlock, rows); i += kSide) {
          TransposeSquare([&](int row) { return t.from + (i + row) * t.from_stride + j; },
                          {t.to.data + j * t.to_stride + i, t.to.accumulate}, t.to_stride);
        }
      }
    }
  }
  for (int64_t i = rows; i < t.rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      t.to.Put(j * t.to_stride + i, t.from[i * t.from_stride + j]);
    }
  }
  for (int64_t j = columns; j < t.columns; ++j) {
    for (int64_t i = 0; i < t.rows; ++i) {
      t.to.Put(j * t.to_stride + i, t.from[i * t.from_stride + j]);
    }
  }
}

HWY_FLATTEN void SumRows(const float* from, int64_t rows, int64_t columns, int64_t stride,
                         const Epilogue& epilogue, float* sums) {
  ForEachVector(columns, [&](int64_t j, auto lanes) HWY_ATTR {
    Vector sum[1] = {Zeros()};
    for (int64_t i = 0; i < rows; ++i) sum[0] = hn::Add(sum[0], lanes.Load(from + i * stride + j));
    Finish(sum, epilogue, j, lanes, sums, [](int) { return 0; });
  });
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(PackPanels);
HWY_EXPORT(Transpose);
HWY_EXPORT(SumRows);

void PackPanels(const PanelCopy& copy) { HWY_DYNAMIC_DISPATCH(PackPanels)(copy); }
void Transpose(const Transposition& transposition) {
  HWY_DYNAMIC_DISPATCH(Transpose)(transposition);
}
void SumRows(const float* from, int64_t rows, int64_t columns, int64_t stride,
             const Epilogue& epilogue, float* sums) {
  HWY_DYNAMIC_DISPATCH(SumRows)(from, rows, columns, stride, epilogue, sums);
}

}  // namespace crema::cpu
#endif
