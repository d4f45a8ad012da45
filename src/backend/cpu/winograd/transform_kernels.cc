#include "backend/cpu/winograd/transform_kernels.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/winograd/transform_kernels.cc"
#include <hwy/foreach_target.h>

#include "backend/cpu/winograd/toom_cook-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE {
namespace {

using toom_cook::Extent;
using toom_cook::TransformPatch;

// Calls body.operator()<tile, kernel, side>(), with the shape's extents as compile-time constants.
template <class Body>
HWY_INLINE void WithShape(WinogradShape shape, const Body& body) {
  const int64_t index = std::ranges::find(kWinogradShapes, shape) - kWinogradShapes;
  WithConstant<std::size(kWinogradShapes)>(index + 1, [&](auto number) HWY_ATTR {
    constexpr WinogradShape kShape = kWinogradShapes[number - 1];
    constexpr WinogradShape::Axis kY = kShape.y, kX = kShape.x;
    body.template operator()<Extent{kY.tile, kX.tile}, Extent{kY.kernel, kX.kernel},
                             Extent{kY.side(), kX.side()}>();
  });
}

// A rectangle of pixels, for one vector of channels. Unless kWhole, some lie outside the image.
template <bool kWhole>
struct Patch {
  int64_t corner, row_stride, pixel_stride;
  uint32_t rows, columns;  // Masks with a bit for each row or column that lies in the image.

  bool Has(int i, int j) const { return kWhole || ((rows >> i & 1) && (columns >> j & 1)); }
  int64_t At(int i, int j) const { return corner + i * row_stride + j * pixel_stride; }
};

// Returns a mask of the bits i < size for which first + i lies in [0, limit).
HWY_INLINE uint32_t InsideBits(int first, int size, int limit) {
  return ((1U << std::clamp(limit - first, 0, size)) - 1) & (~0U << std::clamp(-first, 0, size));
}

// Calls body(patch, channel, lanes, spectrum) for each vector of channels of each tile.
template <Extent kSize, class Body>
HWY_INLINE void ForEachPatch(const TileGrid grid, Range tiles, int64_t channels,
                             const Spectra spectra, const Body& body) {
  const int64_t row_stride = grid.width * grid.pixel_stride;
  int64_t image = tiles.begin / grid.across / grid.down;
  auto row = static_cast<int>(tiles.begin / grid.across % grid.down);
  auto column = static_cast<int>(tiles.begin % grid.across);
  for (int64_t tile = 0; tile < tiles.size(); ++tile) {
    const int y = grid.top + row * grid.shape.y.tile, x = grid.left + column * grid.shape.x.tile;
    const int64_t corner = (image * grid.height + y) * row_stride + x * grid.pixel_stride;
    const uint32_t rows = InsideBits(y, kSize.rows, grid.height);
    const uint32_t columns = InsideBits(x, kSize.columns, grid.width);
    const bool whole = rows == (1U << kSize.rows) - 1 && columns == (1U << kSize.columns) - 1;

    float* block = spectra.data + tile * spectra.block;
    for (int64_t first = 0; first < channels; first += spectra.block) {
      ForEachVector(std::min(spectra.block, channels - first), [&](int64_t c, auto lanes) HWY_ATTR {
        if (whole) {
          body(Patch<true>{corner, row_stride, grid.pixel_stride}, first + c, lanes, block + c);
        } else {
          body(Patch<false>{corner, row_stride, grid.pixel_stride, rows, columns}, first + c, lanes,
               block + c);
        }
      });
      block += spectra.block_stride;
    }

    if (++column < grid.across) continue;
    column = 0;
    if (++row < grid.down) continue;
    row = 0;
    ++image;
  }
}

// Returns a `write` function for TransformPatch, which stores successive vectors `stride` apart.
HWY_INLINE auto SpacedWriter(float*& to, int64_t stride) {
  return [&to, stride](int, const auto& row) HWY_ATTR {
    CREMA_UNROLL for (const Vector& value : row.values) {
      Store(value, to);
      to += stride;
    }
  };
}

// Transforms patches of pixels into spectra.
template <Extent kSize, Extent kSide, class Transform>
HWY_NOINLINE HWY_FLATTEN void TransformPatches(const TileGrid& grid, Range tiles, int64_t channels,
                                               const float* images, const Spectra& spectra,
                                               const Transform& transform) {
  const int64_t point_stride = spectra.point_stride;
  ForEachPatch<kSize>(
      grid, tiles, channels, spectra,
      [&](auto patch, int64_t channel, auto lanes, float* spectrum) HWY_ATTR {
        const auto read = [&](int i, int j) HWY_ATTR {
          return patch.Has(i, j) ? lanes.Load(images + patch.At(i, j) + channel) : Zeros();
        };
        TransformPatch<kSize, kSide>(read, transform, SpacedWriter(spectrum, point_stride));
      });
}

template <Extent kTile, Extent kSide>
HWY_NOINLINE HWY_FLATTEN void RestorePatches(const TileGrid& grid, Range tiles, int64_t channels,
                                             const Spectra& spectra, const Epilogue epilogue,
                                             float* images) {
  const int64_t point_stride = spectra.point_stride;
  ForEachPatch<kTile>(
      grid, tiles, channels, spectra,
      [&](auto patch, int64_t channel, auto lanes, const float* spectrum) HWY_ATTR {
        const auto write = [&](int i, toom_cook::Line<kTile.columns> row) HWY_ATTR {
          if (!patch.Has(i, 0)) return;
          Finish(
              row.values, epilogue, channel, lanes, images, [&](int j) { return patch.At(i, j); },
              [&](int j) { return patch.Has(i, j); });
        };
        TransformPatch<kSide, kTile>(
            [&](int i, int j)
                HWY_ATTR { return Load(spectrum + (i * kSide.columns + j) * point_stride); },
            [](const auto& v, auto size) HWY_ATTR { return toom_cook::Collect<size>(v); }, write);
      });
}

}  // namespace

void TransformInputs(const TileGrid& grid, Range tiles, int64_t channels, const float* images,
                     const Spectra& spectra) {
  WithShape(grid.shape, [&]<Extent kTile, Extent kKernel, Extent kSide>() HWY_ATTR {
    TransformPatches<kSide, kSide>(grid, tiles, channels, images, spectra,
                                   [](const auto& d, auto)
                                       HWY_ATTR { return toom_cook::Reduce(d); });
  });
}

void RestoreOutputs(const TileGrid& grid, Range tiles, int64_t channels, const Spectra& spectra,
                    const Epilogue& epilogue, float* images) {
  WithShape(grid.shape, [&]<Extent kTile, Extent kKernel, Extent kSide>() HWY_ATTR {
    RestorePatches<kTile, kSide>(grid, tiles, channels, spectra, epilogue, images);
  });
}

void TransformGradients(const TileGrid& grid, Range tiles, int64_t channels, const float* images,
                        const Spectra& spectra) {
  WithShape(grid.shape, [&]<Extent kTile, Extent kKernel, Extent kSide>() HWY_ATTR {
    TransformPatches<kTile, kSide>(grid, tiles, channels, images, spectra,
                                   [](const auto& c, auto size)
                                       HWY_ATTR { return toom_cook::Evaluate<size>(c); });
  });
}

HWY_FLATTEN void TransformFilters(WinogradShape shape, int64_t count, const float* filters,
                                  bool flip, const Spectra& spectra) {
  float* const data = spectra.data;
  const int64_t width = spectra.block, point_stride = spectra.point_stride;
  const int64_t tap_step = flip ? -width : width;
  if (flip) filters += (shape.taps() - 1) * width;
  WithShape(shape, [&]<Extent kTile, Extent kKernel, Extent kSide>() HWY_ATTR {
    for (int64_t k = 0; k < count; ++k) {
      for (int64_t c = 0; c < width; c += kLanes) {
        const float* from = filters + k * kKernel.rows * kKernel.columns * width + c;
        float* to = data + k * width + c;
        TransformPatch<kKernel, kSide>(
            [&](int i, int j)
                HWY_ATTR { return Load(from + (i * kKernel.columns + j) * tap_step); },
            [](const auto& g, auto size)
                HWY_ATTR { return toom_cook::Scale(toom_cook::Evaluate<size>(g)); },
            SpacedWriter(to, point_stride));
      }
    }
  });
}

HWY_FLATTEN void RestoreFilters(WinogradShape shape, int64_t count, const Spectra& spectra,
                                float* filters) {
  float* const data = spectra.data;
  const int64_t width = spectra.block, point_stride = spectra.point_stride;
  WithShape(shape, [&]<Extent kTile, Extent kKernel, Extent kSide>() HWY_ATTR {
    for (int64_t k = 0; k < count; ++k) {
      for (int64_t c = 0; c < width; c += kLanes) {
        const float* from = data + k * width + c;
        float* to = filters + k * kKernel.rows * kKernel.columns * width + c;
        TransformPatch<kSide, kKernel>(
            [&](int i, int j)
                HWY_ATTR { return Load(from + (i * kSide.columns + j) * point_stride); },
            [](const auto& v, auto size)
                HWY_ATTR { return toom_cook::Collect<size>(toom_cook::Scale(v)); },
            SpacedWriter(to, width));
      }
    }
  });
}

}  // namespace crema::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crema::cpu {

HWY_EXPORT(TransformInputs);
HWY_EXPORT(RestoreOutputs);
HWY_EXPORT(TransformGradients);
HWY_EXPORT(TransformFilters);
HWY_EXPORT(RestoreFilters);

void TransformInputs(const TileGrid& grid, Range tiles, int64_t channels, const float* images,
                     const Spectra& spectra) {
  HWY_DYNAMIC_DISPATCH(TransformInputs)(grid, tiles, channels, images, spectra);
}
void RestoreOutputs(const TileGrid& grid, Range tiles, int64_t channels, const Spectra& spectra,
                    const Epilogue& epilogue, float* images) {
  HWY_DYNAMIC_DISPATCH(RestoreOutputs)(grid, tiles, channels, spectra, epilogue, images);
}
void TransformGradients(const TileGrid& grid, Range tiles, int64_t channels, const float* images,
                        const Spectra& spectra) {
  HWY_DYNAMIC_DISPATCH(TransformGradients)(grid, tiles, channels, images, spectra);
}
void TransformFilters(WinogradShape shape, int64_t count, const float* filters, bool flip,
                      const Spectra& spectra) {
  HWY_DYNAMIC_DISPATCH(TransformFilters)(shape, count, filters, flip, spectra);
}
void RestoreFilters(WinogradShape shape, int64_t count, const Spectra& spectra, float* filters) {
  HWY_DYNAMIC_DISPATCH(RestoreFilters)(shape, count, spectra, filters);
}

}  // namespace crema::cpu
#endif
