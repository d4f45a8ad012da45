// Winograd's transforms of tiles and filters, a vector of channels at a time. Between them, a
// convolution is one independent matrix product for each point of the transformed patch.
#pragma once

#include <cstdint>

#include "backend/cpu/epilogue.h"
#include "backend/cpu/partition.h"

namespace crema::cpu {

// F(tile, kernel) along each of two axes. F(1, 1) leaves its axis alone.
struct WinogradShape {
  struct Axis {
    int tile = 1, kernel = 1;

    constexpr int side() const { return tile + kernel - 1; }
    bool operator==(const Axis&) const = default;
  };
  Axis y, x;

  constexpr int points() const { return y.side() * x.side(); }
  constexpr int taps() const { return y.kernel * x.kernel; }
  constexpr int tile() const { return y.tile > x.tile ? y.tile : x.tile; }
  bool operator==(const WinogradShape&) const = default;
};
inline constexpr WinogradShape kWinogradShapes[] = {
    {{2, 3}, {2, 3}}, {{4, 3}, {4, 3}}, {{4, 5}, {4, 5}}, {{}, {4, 3}},
    {{4, 3}, {}},     {{}, {2, 7}},     {{2, 7}, {}}};

// Channels-last images under a grid of tiles, which are numbered consecutively across the batch.
struct TileGrid {
  WinogradShape shape;
  int down, across;  // The number of tiles along each axis of an image.
  int top, left;     // Where the first tile starts. Pixels outside the image read as zero.
  int height, width;
  int64_t pixel_stride;
};

// Tiles in Winograd's transformed domain, where each has one value for each point and channel.
// Channel c of a point of a tile is at
//   data[c/block·block_stride + point·point_stride + tile·block + c%block],
// and is accessed in whole vectors.
struct Spectra {
  float* data;
  int64_t block, point_stride, block_stride;

  float* at(int64_t block_index, int64_t point) const {
    return data + block_index * block_stride + point * point_stride;
  }
  Spectra From(int64_t tile) const {
    return {data + tile * block, block, point_stride, block_stride};
  }
};

// In the next three functions, the image's tile number tiles.begin is tile 0 of `spectra`.
void TransformInputs(const TileGrid& grid, Range tiles, int64_t channels, const float* images,
                     const Spectra& spectra);
void RestoreOutputs(const TileGrid& grid, Range tiles, int64_t channels, const Spectra& spectra,
                    const Epilogue& epilogue, float* images);
// The transpose of RestoreOutputs.
void TransformGradients(const TileGrid& grid, Range tiles, int64_t channels, const float* images,
                        const Spectra& spectra);

// Transforms `filters`, whose shape is (count, taps, spectra.block). The spectra have a single
// block of channels, and the `count` filters take the place of tiles.
void TransformFilters(WinogradShape shape, int64_t count, const float* filters, bool flip,
                      const Spectra& spectra);
// The transpose of TransformFilters.
void RestoreFilters(WinogradShape shape, int64_t count, const Spectra& spectra, float* filters);

}  // namespace crema::cpu
