#include "backend/cuda/kernels/columns.cuh"
#include "backend/cuda/kernels/epilogue.h"
#include "core/math.h"

namespace crema::cuda {
namespace {

constexpr int kInFlight = 4;

template <class T, int kPack>
__global__ void Finish(const ColumnWalk walk, const Real<T>* bias, const T* residual, float slope,
                       T* y) {
  AwaitEarlierKernels();
  struct Loaded {
    Pack<T, kPack> y, residual;
  };
  if (!walk.has_column()) return;
  Real<T> shift[kPack];
  for (int i = 0; i < kPack; ++i) shift[i] = bias ? bias[walk.column() * kPack + i] : 0;
  const auto load = [&](int64_t index) {
    return Loaded{GetPack<kPack>(y, index),
                  residual ? GetPack<kPack>(residual, index) : Pack<T, kPack>{}};
  };
  walk.Walk<kInFlight>(/*from_end=*/true, load, [&](int64_t index, const Loaded& in) {
    Real<T> out[kPack];
    for (int i = 0; i < kPack; ++i) out[i] = Rectify(in.y[i] + shift[i] + in.residual[i], slope);
    PutPack(Sink<T>{y, false}, index, out);
  });
}

template <class T>
struct NarrowValues {
  const Real<T>* from;
  T* to;
  __device__ void operator()(int64_t index) const { to[index] = T(from[index]); }
};

}  // namespace

void ApplyEpilogue(CudaDevice& device, const FeatureMaps& maps, DType dtype, const void* bias,
                   const void* residual, float slope, void* y) {
  if (!bias && !residual && slope == 1) return;
  VisitPack(dtype, maps.channels, [&]<class T, int kPack>() {
    const ColumnWalk walk(maps.batch * maps.positions, maps.channels / kPack);
    LaunchBlocks(device, walk.Grid(device, Finish<T, kPack>, kInFlight), Finish<T, kPack>, walk,
                 static_cast<const Real<T>*>(bias), static_cast<const T*>(residual), slope,
                 static_cast<T*>(y));
  });
}

void Narrow(CudaDevice& device, int64_t count, DType dtype, const void* from, void* to) {
  VisitType(dtype, [&]<class T>() {
    LaunchElements(device, count,
                   NarrowValues<T>{static_cast<const Real<T>*>(from), static_cast<T*>(to)});
  });
}

}  // namespace crema::cuda
