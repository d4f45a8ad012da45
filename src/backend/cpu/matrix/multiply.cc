#include "backend/cpu/matrix/multiply.h"

#include "backend/cpu/matrix/contraction.h"
#include "backend/cpu/matrix/product_kernels.h"
#include "backend/weight_cache.h"

namespace crema::cpu {
namespace {

constexpr int64_t kMostDotRows = 12;

MatrixLayout LayoutOf(const MatrixView& view, int64_t rows, int64_t columns) {
  return {StridedIndex::Line(rows, view.transposed ? 1 : view.stride),
          StridedIndex::Line(columns, view.transposed ? view.stride : 1), view.batch_stride};
}

// Multiplies a few rows by dot products. Alternate calls go through b backwards, so that if b is
// the same matrix again, as in a recurrent layer, a call begins with the part that is still cached.
void MultiplyByDots(ThreadPool& pool, const MatrixProduct& p, bool backwards) {
  constexpr int64_t kBlockColumns = 32;
  const int64_t blocks = DivideUp(p.columns, kBlockColumns);
  const int64_t tasks = TaskCount(pool, blocks, kBlockColumns * p.depth * p.rows);
  pool.Run(tasks, [&](int64_t task, int) {
    const Range own = PartOf(blocks, backwards ? pool.Mirrored(task, tasks) : task, tasks);
    for (int64_t i = 0; i < own.size(); ++i) {
      const int64_t first = (backwards ? own.end - 1 - i : own.begin + i) * kBlockColumns;
      MultiplyDots({p.rows, std::min(kBlockColumns, p.columns - first), p.depth,
                    static_cast<const float*>(p.a.data), p.a.stride,
                    static_cast<const float*>(p.b.data) + first * p.b.stride, p.b.stride,
                    p.c.as<float>().data + first, p.c_stride, p.c.accumulate});
    }
  });
}

}  // namespace

void TunedMultiplier::Multiply(const MatrixProduct& p) {
  if (p.rows <= kMostDotRows && p.batch == 1 && !p.a.transposed && p.b.transposed)
    return MultiplyByDots(device_.pool(), p, goes_backwards_ = !goes_backwards_);

  const CachedCopy& copy = p.b_copy;
  const Contraction contraction(device_,
                                {LayoutOf(p.a, p.rows, p.depth), LayoutOf(p.b, p.depth, p.columns),
                                 StridedIndex::Line(p.rows, p.c_stride), p.c_batch_stride, p.batch},
                                /*prepacked=*/copy.cache != nullptr);
  const auto* b = static_cast<const float*>(p.b.data);
  if (copy.cache) {
    b = static_cast<const float*>(
        copy.cache->Get(device_, copy.name, contraction.packed_size() * sizeof(float), copy.version,
                        [&](void* packed) { contraction.Pack(b, static_cast<float*>(packed)); }));
  }
  workspace_.Reserve(device_, contraction.workspace_size() * sizeof(float));
  auto* c = static_cast<float*>(p.c.data);
  contraction.Run(static_cast<const float*>(p.a.data), b, {.addend = p.c.accumulate ? c : nullptr},
                  c, workspace_.as<float>());
}

}  // namespace crema::cpu
