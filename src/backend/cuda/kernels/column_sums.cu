#include "backend/cuda/kernels/columns.cuh"
#include "backend/cuda/operations.h"

namespace crema::cuda {
namespace {

constexpr int kInFlight = 8;

template <class T, int kPack>
__global__ void SumColumns(const ColumnWalk walk, const T* matrix, const PartialSums partials) {
  AwaitEarlierKernels();
  double sums[kPack];
  walk.SumRows<kInFlight>(matrix, blockIdx.y, gridDim.y, sums);
  partials.Store<kPack>(walk, sums);
}

template <class R>
struct AddTotals {
  PartialSums partials;
  R* sums;

  __device__ void operator()(int64_t channel, const Team& team) const {
    const double total = partials.Total(0, channel, team);
    if (team.rank() == 0) sums[channel] += R(total);
  }
};

}  // namespace

void AddColumnSums(CudaDevice& device, DType dtype, int64_t rows, int64_t columns,
                   const void* matrix, void* sums) {
  VisitPack(dtype, columns, [&]<class T, int kPack>() {
    const ColumnWalk walk(rows, columns / kPack);
    const dim3 grid = walk.Grid(device, SumColumns<T, kPack>, kInFlight);
    const PartialSums partials = PartialSums::InScratch(device, 1, columns, grid);
    LaunchBlocks(device, grid, SumColumns<T, kPack>, walk, static_cast<const T*>(matrix), partials);
    LaunchRows(device, columns, partials.parts,
               AddTotals<Real<T>>{partials, static_cast<Real<T>*>(sums)});
  });
}

}  // namespace crema::cuda
