#include "backend/cuda/kernels/columns.cuh"
#include "backend/cuda/kernels/epilogue.h"

namespace crema::cuda {
namespace {

constexpr int kInFlight = 4;

template <class T>
struct StageOperands {
  const Real<T>*scale, *bias, *slopes;
  Rectifier rectifier;
  int64_t positions;
  const T *x, *gate, *addend;
  T* y;
};

template <class T, int kPack>
__global__ void RunStage(const ColumnWalk walk, const StageOperands<T> o) {
  AwaitEarlierKernels();
  using R = Real<T>;
  struct Loaded {
    Pack<T, kPack> x, addend;
  };
  if (!walk.has_column()) return;
  R scale[kPack], bias[kPack], slope[kPack];
  for (int i = 0; i < kPack; ++i) {
    const int channel = walk.column() * kPack + i;
    scale[i] = o.scale ? o.scale[channel] : 1;
    bias[i] = o.bias ? o.bias[channel] : 0;
    slope[i] = o.slopes ? o.slopes[channel] : o.rectifier.slope;
  }
  const auto load = [&](int64_t index) {
    return Loaded{GetPack<kPack>(o.x, index),
                  o.addend ? GetPack<kPack>(o.addend, index) : Pack<T, kPack>{}};
  };
  walk.Walk<kInFlight>(/*from_end=*/true, load, [&](int64_t index, const Loaded& in) {
    R out[kPack];
    for (int i = 0; i < kPack; ++i) out[i] = scale[i] * in.x[i] + bias[i];
    if (o.gate) {
      const int64_t image = index / (o.positions * walk.columns);
      const auto gate = GetPack<kPack>(o.gate, image * walk.columns + walk.column());
      for (int i = 0; i < kPack; ++i) out[i] *= gate[i];
    }
    for (int i = 0; i < kPack; ++i) {
      const R sum = out[i] + in.addend[i];
      out[i] = o.rectifier.Clamp(sum > 0 ? sum : slope[i] * sum);
    }
    PutPack(Sink<T>{o.y, false}, index, out);
  });
}

template <class T>
struct NarrowValues {
  const Real<T>* from;
  T* to;
  __device__ void operator()(int64_t index) const { to[index] = T(from[index]); }
};

}  // namespace

void LaunchStage(CudaDevice& device, const PointwiseStage& stage, Rectifier rectifier,
                 const PointwiseOperands& o) {
  VisitPack(o.dtype, o.maps.channels, [&]<class T, int kPack>() {
    using R = Real<T>;
    const ColumnWalk walk(o.maps.pixels(), o.maps.channels / kPack);
    LaunchBlocks(
        device, walk.Grid(device, RunStage<T, kPack>, kInFlight), RunStage<T, kPack>, walk,
        StageOperands<T>{static_cast<const R*>(stage.scale), static_cast<const R*>(stage.bias),
                         static_cast<const R*>(stage.slopes), rectifier, o.maps.positions,
                         static_cast<const T*>(o.x), static_cast<const T*>(stage.gate),
                         static_cast<const T*>(stage.addend), static_cast<T*>(o.y)});
  });
}

void ApplyEpilogue(CudaDevice& device, const FeatureMaps& maps, DType dtype, const void* bias,
                   const void* residual, float slope, void* y) {
  if (!bias && !residual && slope == 1) return;
  LaunchStage(device, {.bias = bias, .addend = residual}, {slope},
              PointwiseOperands::InPlace(dtype, maps, y));
}

void Narrow(CudaDevice& device, int64_t count, DType dtype, const void* from, void* to) {
  VisitType(dtype, [&]<class T>() {
    LaunchElements(device, count,
                   NarrowValues<T>{static_cast<const Real<T>*>(from), static_cast<T*>(to)});
  });
}

}  // namespace crema::cuda
