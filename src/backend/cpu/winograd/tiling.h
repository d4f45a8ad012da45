#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/convolution/products.h"
#include "backend/cpu/winograd/transform_kernels.h"

namespace crema::cpu {

// The sizes of one group of a Winograd convolution. The data gradient is the same correlation, from
// dy to dx, with the filters flipped.
struct Tiling {
  Tiling(const ConvolutionSpec& spec, Direction direction, WinogradShape shape);

  TileGrid source, target;
  int64_t tiles, points;
  int64_t depth, columns;  // The channels of the source and of the target.
  int64_t width, panels;   // The columns are cut into `panels` panels of `width` each.
};

// The memory layout of the Spectra for a given number of tiles, or of filters.
class SpectraLayout {
 public:
  SpectraLayout() = default;
  SpectraLayout(int64_t points, int64_t tiles, int64_t channels, int64_t block)
      : block_(block),
        point_stride_(OddLines(tiles * block)),
        block_stride_(points * point_stride_),
        blocks_(DivideUp(channels, block)) {}

  int64_t size() const { return blocks_ * block_stride_; }
  Spectra In(float* data) const { return {data, block_, point_stride_, block_stride_}; }

 private:
  int64_t block_ = 0, point_stride_ = 0, block_stride_ = 0, blocks_ = 0;
};

// Returns the offsets in the images that `tiles` use and earlier tiles do not, for patches of
// `size` rows. The range is approximate, and only for prefetching.
Range FreshPixels(const TileGrid& grid, int size, Range tiles);

// Calls RestoreOutputs, and then runs the epilogue's tail on the same pixels.
void FinishOutputs(const TileGrid& grid, Range tiles, int64_t channels, const Spectra& spectra,
                   const Epilogue& epilogue, float* images);

// Returns 0, step, 2·step and so on: the offsets of a dense matrix's rows or columns.
std::vector<int64_t> Multiples(int64_t count, int64_t step);

// Runs TransformInputs on all threads.
void ShareInputs(ThreadPool& pool, const Tiling& tiling, Range tiles, const float* images,
                 const Spectra& spectra);

}  // namespace crema::cpu
