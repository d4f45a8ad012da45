#include "backend/cpu/matrix/product_kernels.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"
#include "core/shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/matrix/product_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

// A tile of 6×2 sums, with two vectors of b and one of a, fits 16 registers. One of 6×4 suits 32.
constexpr int kTileVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

// Finishes a tile's last, partial vector of columns. It is out of line, since its masks would cost
// the inner loop a register.
template <int kRows>
HWY_NOINLINE HWY_FLATTEN void FinishTail(const PanelProduct& p, const int64_t* c_rows,
                                         const float* tail) {
  Vector sums[kRows];
  CREMA_UNROLL for (int i = 0; i < kRows; ++i) sums[i] = Load(tail + i * kLanes);
  const auto count = static_cast<int>(p.columns % kLanes);
  Finish(sums, p.epilogue, p.columns - count, FirstLanes{count}, p.c,
         [&](int i) { return c_rows[i]; });
}

// Multiplies `tiles` tiles of kRows rows, starting at `row`.
template <int kRows, int kVectors>
HWY_NOINLINE HWY_FLATTEN void MultiplyTiles(const PanelProduct& p, int64_t row, int64_t tiles,
                                            PrefetchQueue& next) {
  const bool whole = p.columns == kVectors * kLanes;
  const bool plain = whole && p.epilogue.empty();
  for (; tiles > 0; --tiles, row += kRows) {
    const float* a[kRows];
    Vector sums[kVectors][kRows];
    CREMA_UNROLL for (int i = 0; i < kRows; ++i) {
      a[i] = p.a + p.a_rows[row + i];
      CREMA_UNROLL for (int j = 0; j < kVectors; ++j) sums[j][i] = Zeros();
    }

    const int64_t* c_rows = p.c_rows + row;
    if (const float* addend = p.epilogue.addend) {
      CREMA_UNROLL for (int i = 0; i < kRows; ++i) __builtin_prefetch(addend + c_rows[i]);
    }

    const float* b = p.b;
    const int64_t b_stride = p.b_stride;
    const int64_t* offset = p.a_depth;
    const auto step = [&](int64_t at) HWY_ATTR {
      Vector right[kVectors];
      CREMA_UNROLL for (int j = 0; j < kVectors; ++j) right[j] = Load(b + j * kLanes);
      CREMA_UNROLL for (int i = 0; i < kRows; ++i) {
        const Vector left = Splat(a[i][at]);
        CREMA_UNROLL for (int j = 0; j < kVectors; ++j) {
          sums[j][i] = hn::MulAdd(left, right[j], sums[j][i]);
        }
      }
      b += b_stride;
    };
    for (int64_t runs = p.depth / kStepsPerAdvance; runs > 0; --runs, offset += kStepsPerAdvance) {
      next.Advance();
      if (p.prefetches) p.prefetches->Advance();
        // Left to the compiler, unrolling keeps each sum in one register. By hand, GCC spills one.
#pragma GCC unroll 4
      for (int k = 0; k < kStepsPerAdvance; ++k) step(offset[k]);
    }
#pragma GCC unroll 1
    for (const int64_t* end = p.a_depth + p.depth; offset != end; ++offset) step(*offset);

    if (plain) {
      float* const c = p.c;
      CREMA_UNROLL for (int i = 0; i < kRows; ++i) {
        float* const to = c + c_rows[i];
        CREMA_UNROLL for (int j = 0; j < kVectors; ++j) Store(sums[j][i], to + j * kLanes);
      }
      continue;
    }
    CREMA_UNROLL for (int j = 0; j < kVectors; ++j) {
      if (j < kVectors - 1 || whole) {
        Finish(sums[j], p.epilogue, j * kLanes, AllLanes{}, p.c, [&](int i) { return c_rows[i]; });
      } else {
        float tail[kRows * kLanes];
        CREMA_UNROLL for (int i = 0; i < kRows; ++i) Store(sums[j][i], tail + i * kLanes);
        FinishTail<kRows>(p, c_rows, tail);
      }
    }
  }
}

template <int kRows, int kColumns>
HWY_INLINE void MultiplyDotTile(const DotProducts& p, int64_t row, int64_t column) {
  Vector sums[kRows][kColumns];
  CREMA_UNROLL for (auto& line : sums) { CREMA_UNROLL for (Vector& sum : line) sum = Zeros(); }
  // A short row ends before the hardware's prefetcher has caught up with it.
  const int64_t ahead = p.depth <= 1024 ? kColumns * p.b_stride : 256;
  ForEachVector(p.depth, [&](int64_t k, auto lanes) HWY_ATTR {
    CREMA_UNROLL for (int j = 0; j < kColumns; ++j) {
      const float* from = p.b + (column + j) * p.b_stride + k;
      __builtin_prefetch(from + ahead);
      const Vector right = lanes.Load(from);
      CREMA_UNROLL for (int i = 0; i < kRows; ++i) {
        sums[i][j] = hn::MulAdd(lanes.Load(p.a + (row + i) * p.a_stride + k), right, sums[i][j]);
      }
    }
  });
  CREMA_UNROLL for (int i = 0; i < kRows; ++i) {
    CREMA_UNROLL for (int j = 0; j < kColumns; ++j) {
      float& c = p.c[(row + i) * p.c_stride + column + j];
      c = hn::GetLane(hn::SumOfLanes(Floats(), sums[i][j])) + (p.accumulate ? c : 0);
    }
  }
}

}  // namespace

int VectorLanes() { return kLanes; }

int PanelWidth(int64_t columns) {
  return static_cast<int>(std::clamp<int64_t>(DivideUp(columns, kLanes), 1, kTileVectors)) * kLanes;
}

void MultiplyPanel(const PanelProduct& p) {
  const int64_t tiles = DivideUp(p.rows, kTileRows);
  PrefetchQueue next;
  if (p.upcoming) {
    next.Add(p.upcoming, {0, p.upcoming_count});
    next.SpreadOver(AdvancesInPanel(p.rows, p.depth));
  }
  const auto multiply = [&](int64_t row, int64_t height, int64_t count) HWY_ATTR {
    WithConstant<kTileRows>(height, [&](auto rows) HWY_ATTR {
      WithConstant<kTileVectors>(DivideUp(p.columns, kLanes), [&](auto vectors) HWY_ATTR {
        MultiplyTiles<rows, vectors>(p, row, count, next);
      });
    });
  };
  // A tile of one or two rows would stall on the latency of its own multiply-adds, so the rows are
  // divided evenly among the tiles.
  const int64_t height = p.rows / tiles, taller = p.rows % tiles;
  if (taller > 0) multiply(0, height + 1, taller);
  multiply(taller * (height + 1), height, tiles - taller);
}

HWY_FLATTEN void MultiplyDots(const DotProducts& p) {
  constexpr int kRows = 3, kColumns = 4;
  const auto multiply = [&](int64_t column, auto columns) HWY_ATTR {
    for (int64_t row = 0; row < p.rows; row += kRows) {
      WithConstant<kRows>(p.rows - row, [&](auto rows) HWY_ATTR {
        MultiplyDotTile<rows, decltype(columns)::value>(p, row, column);
      });
    }
  };
  int64_t column = 0;
  for (; column + kColumns <= p.columns; column += kColumns) {
    multiply(column, Constant<kColumns>());
  }
  for (; column < p.columns; ++column) multiply(column, Constant<1>());
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(VectorLanes);
HWY_EXPORT(PanelWidth);
HWY_EXPORT(MultiplyPanel);
HWY_EXPORT(MultiplyDots);

int VectorLanes() { return HWY_DYNAMIC_DISPATCH(VectorLanes)(); }
int PanelWidth(int64_t columns) { return HWY_DYNAMIC_DISPATCH(PanelWidth)(columns); }
void MultiplyPanel(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(MultiplyPanel)(product); }
void MultiplyDots(const DotProducts& product) { HWY_DYNAMIC_DISPATCH(MultiplyDots)(product); }

}  // namespace crema::cpu
#endif
