// Convolution by Winograd's minimal filtering, for small kernels of stride 1 over two axes.
#pragma once

#include <memory>

#include "backend/cpu/convolution/products.h"
#include "backend/cpu/winograd/transform_kernels.h"

namespace crema::cpu {

// Transformed tiles and transformed filters are both several times the size of the originals. One
// of the two is shared by all threads; the other is made a piece at a time, and used from the
// cache.
enum class Schedule {
  kByTiles,    // Each task takes some tiles and all the filters: for large images.
  kByFilters,  // Each task takes a panel of filters and all the tiles: for many channels.
};

// In kByTiles, the limit on the tiles in a block lies between this number and twice it.
inline constexpr int64_t kLeastBlockTiles = 48;
// In kByFilters, the threads share this many transformed tiles at a time, which bounds the memory
// at any batch size.
inline constexpr int64_t kTilesPerRound = 256;

struct WinogradPlan {
  WinogradShape shape;
  Schedule schedule;
};

bool WinogradCovers(const ConvolutionSpec& spec, WinogradShape shape);

std::unique_ptr<DataProduct> MakeWinogradProduct(CpuDevice& device, const ConvolutionSpec& spec,
                                                 Direction direction, WinogradPlan plan);
std::unique_ptr<FilterProduct> MakeWinogradFilterProduct(CpuDevice& device,
                                                         const ConvolutionSpec& spec,
                                                         WinogradPlan plan);

}  // namespace crema::cpu
