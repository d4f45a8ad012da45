// Converts between NCHW and channels-last, by transposing each image as a matrix.
#include <bit>
#include <climits>

#include "backend/conversion_types.h"
#include "backend/cuda/kernels/launch.cuh"
#include "backend/cuda/operations.h"

namespace crema::cuda {
namespace {

constexpr int kTileBits = 11;  // A tile holds 2,048 values.

// A tile goes through shared memory, so that reads and writes are both contiguous. For a narrow
// matrix, such as an image of three channels, the tile is made narrower and longer.
struct Tiling {
  int rows, columns;  // Of the source.
  int row_bits, column_bits;
  int down, across;

  Tiling(int rows, int columns) : rows(rows), columns(columns) {
    const int narrow_bits = std::min<int>(std::bit_width(unsigned(std::min(rows, columns) - 1)), 5);
    row_bits = rows < columns ? narrow_bits : kTileBits - narrow_bits;
    column_bits = kTileBits - row_bits;
    down = static_cast<int>(DivideUp(rows, 1 << row_bits));
    across = static_cast<int>(DivideUp(columns, 1 << column_bits));
  }
};

// Skipping a word after every 32 avoids shared-memory bank conflicts along a column of the tile.
__device__ int Skewed(int index) { return index + index / kWarpSize; }

template <class From, class To>
__global__ void TransposeTiles(const Tiling t, const From* from, const Sink<To> to) {
  AwaitEarlierKernels();
  constexpr int kTile = 1 << kTileBits;
  __shared__ Real<To> tile[kTile + kTile / kWarpSize];
  const int64_t image = int64_t{blockIdx.x / t.across / t.down} * t.rows * t.columns;
  const int top = blockIdx.x / t.across % t.down << t.row_bits;
  const int left = blockIdx.x % t.across << t.column_bits;
  CREMA_UNROLL for (int first = 0; first < kTile; first += kBlockSize) {
    const int i = first + threadIdx.x;
    const int row = top + (i >> t.column_bits), column = left + (i & ((1 << t.column_bits) - 1));
    if (row < t.rows && column < t.columns)
      tile[Skewed(i)] = from[image + row * t.columns + column];
  }
  __syncthreads();
  CREMA_UNROLL for (int first = 0; first < kTile; first += kBlockSize) {
    const int i = first + threadIdx.x;
    const int y = i & ((1 << t.row_bits) - 1), x = i >> t.row_bits;
    if (top + y < t.rows && left + x < t.columns) {
      to.Put(image + (left + x) * t.rows + top + y, tile[Skewed((y << t.column_bits) + x)]);
    }
  }
}

}  // namespace

bool Transpose(CudaDevice& device, const Tensor& from, Format format, Destination to) {
  const FeatureMaps maps = from.maps();
  if (format.layout == from.layout || maps.channels == 1 || maps.positions == 1 ||
      maps.channels * maps.positions > INT_MAX / 2) {
    return false;
  }
  const Tiling tiling = from.layout == Layout::kNchw ? Tiling(maps.channels, maps.positions)
                                                     : Tiling(maps.positions, maps.channels);
  VisitConversion(from.dtype, format.dtype, [&]<class From, class To>() {
    LaunchBlocks(device, dim3(maps.batch * tiling.down * tiling.across), TransposeTiles<From, To>,
                 tiling, from.as<const From>(), to.as<To>());
  });
  return true;
}

}  // namespace crema::cuda
