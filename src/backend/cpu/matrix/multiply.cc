#include "backend/cpu/matrix/multiply.h"

#include "backend/cpu/matrix/contraction.h"
#include "backend/cpu/matrix/product_kernels.h"

namespace crema::cpu {
namespace {

constexpr int64_t kMostDotRows = 12;

MatrixLayout LayoutOf(const MatrixView& view, int64_t rows, int64_t columns) {
  return {StridedIndex::Line(rows, view.transposed ? 1 : view.stride),
          StridedIndex::Line(columns, view.transposed ? view.stride : 1), view.batch_stride};
}

}  // namespace

void TunedMultiply(CpuDevice& device, const MatrixProduct& product, Buffer& workspace) {
  const MatrixProduct& p = product;
  const auto* a = static_cast<const float*>(p.a.data);
  const auto* b = static_cast<const float*>(p.b.data);
  auto* c = static_cast<float*>(p.c.data);

  if (p.rows <= kMostDotRows && p.batch == 1 && !p.a.transposed && p.b.transposed) {
    ParallelFor(device.pool(), p.columns, p.depth, [&](Range columns, int) {
      MultiplyDots({p.rows, columns.size(), p.depth, a, p.a.stride, b + columns.begin * p.b.stride,
                    p.b.stride, c + columns.begin, p.c_stride, p.c.accumulate});
    });
    return;
  }

  const Contraction contraction(device,
                                {LayoutOf(p.a, p.rows, p.depth), LayoutOf(p.b, p.depth, p.columns),
                                 StridedIndex::Line(p.rows, p.c_stride), p.c_batch_stride, p.batch},
                                /*prepacked=*/false);
  workspace.Reserve(device, contraction.workspace_size() * sizeof(float));
  contraction.Run(a, b, {.addend = p.c.accumulate ? c : nullptr}, c, workspace.as<float>());
}

}  // namespace crema::cpu
