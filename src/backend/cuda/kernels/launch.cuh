// Launches kernels: both the module's own, and the three kinds of portable kernel
// (backend/kernel.h).
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>

#include "backend/cuda/cuda_device.h"
#include "backend/kernel.h"

// Arrays stay in registers only if every index into them is a constant.
#ifdef __CUDACC__
#define CREMA_UNROLL _Pragma("unroll")
#else
#define CREMA_UNROLL
#endif

namespace crema::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr int kBlockSize = 256;
inline constexpr int kWarps = kBlockSize / kWarpSize;
inline constexpr unsigned kWholeWarp = 0xffffffff;

// Adjacent values that are loaded and stored together, as one vector.
template <class T, int kSize>
struct alignas(kSize * sizeof(T)) Pack {
  T values[kSize];
  __device__ T& operator[](int i) { return values[i]; }
  __device__ const T& operator[](int i) const { return values[i]; }
};

// The number of values in a full pack. It takes 16-byte accesses to reach the memory's bandwidth.
template <class T>
inline constexpr int kPackSize = kAlignment / sizeof(T);

// Calls body<T, kSize>(), where kSize is a full pack if that divides `channels`, and otherwise 1.
template <class Body>
decltype(auto) VisitPack(DType dtype, int64_t channels, Body&& body) {
  return VisitType(dtype, [&]<class T>() {
    if (channels % kPackSize<T> == 0) return body.template operator()<T, kPackSize<T>>();
    return body.template operator()<T, 1>();
  });
}

// Stores `values` as a pack, or adds them to it.
template <class T, int kSize>
__device__ void PutPack(Sink<T> sink, int64_t index, const Real<T> (&values)[kSize]) {
  Pack<T, kSize>& target = reinterpret_cast<Pack<T, kSize>*>(sink.data)[index];
  Pack<T, kSize> pack;
  if (sink.accumulate) {
    pack = target;
    for (int i = 0; i < kSize; ++i) pack[i] = T(pack[i] + values[i]);
  } else {
    for (int i = 0; i < kSize; ++i) pack[i] = T(values[i]);
  }
  target = pack;
}

template <int kSize, class T>
__device__ Pack<T, kSize> GetPack(const T* data, int64_t index) {
  return reinterpret_cast<const Pack<T, kSize>*>(data)[index];
}

// Every kernel must begin with this call. From sm_90 on, a kernel is launched while the previous
// one is still ending (programmatic dependent launch), which hides a microsecond or two in each of
// an iteration's hundreds of launches.
__device__ inline void AwaitEarlierKernels() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// Every block of the module has kBlockSize threads.
template <class... Parameters, class... Arguments>
void LaunchBlocks(CudaDevice& device, dim3 blocks, void (*kernel)(Parameters...),
                  const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = blocks;
  config.blockDim = dim3(kBlockSize);
  config.stream = device.stream();
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = device.launches_early();
  config.attrs = &early;
  config.numAttrs = 1;
  Check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

inline dim3 BlocksFor(int64_t threads) {
  return dim3(static_cast<unsigned>(DivideUp(threads, kBlockSize)));
}

__device__ inline int64_t ThreadNumber() { return int64_t{blockIdx.x} * kBlockSize + threadIdx.x; }

// The threads that share a row of a row kernel: one thread, one warp or one block. Reductions add
// in a fixed order, so they are deterministic.
class Team {
 public:
  __device__ explicit Team(int size) : size_(size) {}
  __device__ int size() const { return size_; }
  __device__ int rank() const { return static_cast<int>(threadIdx.x) & (size_ - 1); }

  template <class T>
  __device__ T Sum(T value) const {
    return Reduce(value, [](T a, T b) { return a + b; });
  }
  template <class T>
  __device__ T Max(T value) const {
    return Reduce(value, [](T a, T b) { return a > b ? a : b; });
  }

 private:
  template <class T, class Combine>
  __device__ T Reduce(T value, Combine combine) const {
    if (size_ == 1) return value;
    for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
      value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
    }
    if (size_ == kWarpSize) return value;
    __shared__ T of_warp[kWarps];
    if (threadIdx.x % kWarpSize == 0) of_warp[threadIdx.x / kWarpSize] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < kWarps; ++warp) value = combine(value, of_warp[warp]);
    __syncthreads();  // All threads must read `of_warp` before the next reduction writes it.
    return value;
  }

  int size_;
};

template <class Kernel>
__global__ void RunElements(const Kernel kernel, int64_t count) {
  AwaitEarlierKernels();
  if (ThreadNumber() < count) kernel(ThreadNumber());
}

template <class Kernel>
__global__ void RunRows(const Kernel kernel, int64_t rows, int team_size) {
  AwaitEarlierKernels();
  const int64_t row = int64_t{blockIdx.x} * (kBlockSize / team_size) + threadIdx.x / team_size;
  if (row < rows) kernel(row, Team(team_size));
}

// Each thread maps one pack. The thread after the last whole pack maps the remaining values.
template <class Function, class T>
__global__ void RunMap(const MapKernel<Function, T> map, int64_t count) {
  AwaitEarlierKernels();
  constexpr int kSize = kPackSize<T>, kInputs = MapKernel<Function, T>::kInputs;
  const int64_t index = ThreadNumber();
  if (index >= count / kSize) {
    for (int64_t i = index * kSize; i < count; ++i) map(i);
    return;
  }
  Pack<T, kSize> in[kInputs];
  for (int input = 0; input < kInputs; ++input) in[input] = GetPack<kSize>(map.in[input], index);
  Real<T> out[kSize];
  for (int i = 0; i < kSize; ++i) out[i] = map.Apply([&](int input) { return in[input][i]; });
  PutPack(map.out, index, out);
}

template <class Kernel>
void LaunchElements(CudaDevice& device, int64_t count, const Kernel& kernel) {
  LaunchBlocks(device, BlocksFor(count), RunElements<Kernel>, kernel, count);
}

template <class Function, class T>
void LaunchElements(CudaDevice& device, int64_t count, const MapKernel<Function, T>& map) {
  if (IsAligned(map.out.data) && std::all_of(map.in.begin(), map.in.end(), IsAligned)) {
    LaunchBlocks(device, BlocksFor(DivideUp(count, kPackSize<T>)), RunMap<Function, T>, map, count);
  } else {
    LaunchBlocks(device, BlocksFor(count), RunElements<MapKernel<Function, T>>, map, count);
  }
}

template <class Kernel>
void LaunchRows(CudaDevice& device, int64_t rows, int64_t length, const Kernel& kernel) {
  const int team_size = length <= 8 ? 1 : length <= kBlockSize ? kWarpSize : kBlockSize;
  LaunchBlocks(device, BlocksFor(rows * team_size), RunRows<Kernel>, kernel, rows, team_size);
}

template <class Kernel>
void LaunchErased(CudaDevice& device, const KernelCall& call) {
  const Kernel& kernel = *static_cast<const Kernel*>(call.kernel);
  if constexpr (std::invocable<Kernel, int64_t>) {
    LaunchElements(device, call.count, kernel);
  } else {
    LaunchRows(device, call.count, call.cost, kernel);
  }
}

}  // namespace crema::cuda
