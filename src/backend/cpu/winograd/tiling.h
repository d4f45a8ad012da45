#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/convolution/products.h"
#include "backend/cpu/winograd/transform_kernels.h"

namespace crema::cpu {

// The sizes of one group of a Winograd convolution. Backward it is the same correlation, from dy to
// dx, with the filters flipped.
struct Tiling {
  Tiling(const ConvolutionSpec& spec, Direction direction, WinogradShape shape);

  TileGrid source, target;
  int64_t tiles, points;
  int64_t depth, columns;  // The channels of the source and of the target.
  int64_t width, panels;   // How the columns are cut.
};

// The arrangement of spectra for so many tiles, or filters.
class SpectraLayout {
 public:
  SpectraLayout() = default;
  SpectraLayout(int64_t points, int64_t tiles, int64_t channels, int64_t block)
      : block_(block),
        point_stride_(OddLines(tiles * block)),
        block_stride_(points * point_stride_),
        blocks_(DivideUp(channels, block)) {}

  int64_t size() const { return blocks_ * block_stride_; }
  int64_t block() const { return block_; }
  Spectra In(float* data) const { return {data, block_, point_stride_, block_stride_}; }

 private:
  int64_t block_ = 0, point_stride_ = 0, block_stride_ = 0, blocks_ = 0;
};

// The pixels that come into use when `tiles` follow the tiles before them, for
// patches of `size` rows. This is approximate, and only for prefetching.
Range FreshPixels(const TileGrid& grid, int size, Range tiles);

// RestoreOutputs, and then the epilogue's tail on the same pixels.
void FinishOutputs(const TileGrid& grid, Range tiles, int64_t channels, const Spectra& spectra,
                   const Epilogue& epilogue, float* images);

// 0, step, 2·step and so on: the offsets of a dense matrix.
std::vector<int64_t> Multiples(int64_t count, int64_t step);

// TransformInputs, by all threads.
void ShareInputs(ThreadPool& pool, const Tiling& tiling, Range tiles, const float* images,
                 const Spectra& spectra);

}  // namespace crema::cpu
