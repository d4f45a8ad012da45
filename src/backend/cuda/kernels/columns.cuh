// Helpers for kernels that walk down the columns of a matrix. A channels-last batch is such a
// matrix, with a row for each position and a column for each pack of channels.
#pragma once

#include <bit>

#include "backend/cuda/kernels/launch.cuh"

namespace crema::cuda {

// A thread keeps to one column, so its channels' coefficients and sums stay in registers. A block
// spans `width` columns and kBlockSize / width rows at a time. Narrow matrices thus fill the
// device as well as wide ones do.
struct ColumnWalk {
  int64_t rows;
  int columns;
  int width;  // A power of two, up to a warp.

  ColumnWalk(int64_t rows, int64_t columns)
      : rows(rows),
        columns(static_cast<int>(columns)),
        width(static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(columns), kWarpSize))) {}

  unsigned blocks_across() const { return DivideUp(columns, width); }

  // Returns a grid with as many blocks of `kernel` as can run at once, or fewer if there are too
  // few rows for them. Each block loops over its share of the rows, so there is no partly filled
  // last wave of blocks.
  template <class Kernel>
  dim3 Grid(CudaDevice& device, Kernel kernel, int rows_in_flight) const {
    int resident = 1;
    device.MakeCurrent();
    Check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, kBlockSize, 0),
          "size a launch");
    const int64_t fitting =
        std::max<int64_t>(1, resident * device.multiprocessors() / blocks_across());
    const int64_t useful = DivideUp(rows, kBlockSize / width * rows_in_flight);
    return dim3(blocks_across(), static_cast<unsigned>(std::min(fitting, useful)));
  }

  __device__ int column() const { return blockIdx.x * width + (threadIdx.x & (width - 1)); }
  __device__ bool has_column() const { return column() < columns; }

  // Calls use(index, load(index)) for this thread's packs, and issues kInFlight loads before it
  // uses the first. The blocks sweep the matrix together, and this block is number `part` of the
  // `parts` that share the rows. `from_end` starts at the last row, because the rows that the
  // previous kernel touched last are still in the L2 cache.
  template <int kInFlight, class Load, class Use>
  __device__ void Walk(bool from_end, int part, int parts, Load load, Use use) const {
    if (!has_column()) return;
    const int height = kBlockSize / width;
    const int64_t stride = (from_end ? -height : height) * int64_t{columns};
    for (int64_t row = int64_t{part} * height * kInFlight + threadIdx.x / width; row < rows;
         row += int64_t{parts} * height * kInFlight) {
      const int64_t first = (from_end ? rows - 1 - row : row) * columns + column();
      if (row + (kInFlight - 1) * height < rows) {
        decltype(load(first)) loaded[kInFlight];
        CREMA_UNROLL for (int i = 0; i < kInFlight; ++i) loaded[i] = load(first + i * stride);
        CREMA_UNROLL for (int i = 0; i < kInFlight; ++i) use(first + i * stride, loaded[i]);
      } else {
        for (int i = 0; row + i * height < rows; ++i)
          use(first + i * stride, load(first + i * stride));
      }
    }
  }

  template <int kInFlight, class Load, class Use>
  __device__ void Walk(bool from_end, Load load, Use use) const {
    Walk<kInFlight>(from_end, blockIdx.y, gridDim.y, load, use);
  }

  // Sums this thread's packs, separately for each channel of the pack.
  template <int kInFlight, class T, int kPack>
  __device__ void SumRows(const T* matrix, int part, int parts, double (&sums)[kPack]) const {
    Real<T> own[kPack] = {};
    Walk<kInFlight>(
        /*from_end=*/true, part, parts,
        [&](int64_t index) { return GetPack<kPack>(matrix, index); },
        [&](int64_t, const Pack<T, kPack>& pack) {
          for (int i = 0; i < kPack; ++i) own[i] += pack[i];
        });
    for (int i = 0; i < kPack; ++i) sums[i] = own[i];
  }

  // Sums each of `values` over the block's threads in one column: by shuffles within a warp, and
  // through shared memory across warps. Some thread then calls finish(column, i, sum).
  template <int kCount, class Finish>
  __device__ void SumOverBlock(const double (&values)[kCount], Finish finish) const {
    __shared__ double of_warp[kWarps][kCount][kWarpSize];
    CREMA_UNROLL for (int i = 0; i < kCount; ++i) {
      double value = values[i];
      for (int distance = kWarpSize / 2; distance >= width; distance /= 2) {
        value += __shfl_xor_sync(kWholeWarp, value, distance);
      }
      of_warp[threadIdx.x / kWarpSize][i][threadIdx.x % kWarpSize] = value;
    }
    __syncthreads();
    for (int i = threadIdx.x / width; i < kCount && has_column(); i += kBlockSize / width) {
      double sum = 0;
      for (const auto& warp : of_warp) sum += warp[i][threadIdx.x & (width - 1)];
      finish(column(), i, sum);
    }
  }
};

// Each block's sums over its share of the rows, which a second kernel totals in a fixed order. A
// series is one quantity that is summed for every channel, such as x or x².
struct PartialSums {
  double* sums;  // (series, channels, parts)
  int64_t channels;
  int parts;

  // `values` holds a pack's channels for the first series, and then for the next.
  template <int kPack, int kCount>
  __device__ void Store(const ColumnWalk& walk, const double (&values)[kCount]) const {
    walk.SumOverBlock(values, [&](int column, int i, double sum) {
      sums[(i / kPack * channels + column * kPack + i % kPack) * parts + blockIdx.y] = sum;
    });
  }

  __device__ double Total(int series, int64_t channel, const Team& team) const {
    const double* first = sums + (series * channels + channel) * parts;
    double sum = 0;
    for (int part = team.rank(); part < parts; part += team.size()) sum += first[part];
    return team.Sum(sum);
  }

  static PartialSums InScratch(CudaDevice& device, int series, int64_t channels, dim3 grid) {
    void* memory = device.Scratch(series * channels * grid.y * sizeof(double));
    return {static_cast<double*>(memory), channels, static_cast<int>(grid.y)};
  }
};

}  // namespace crema::cuda
