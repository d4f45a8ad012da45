#include "backend/cpu/winograd/tiling.h"

#include "backend/cpu/matrix/product_kernels.h"
#include "backend/cpu/pointwise/stages.h"
#include "backend/cpu/winograd/winograd.h"

namespace crema::cpu {

bool WinogradCovers(const ConvolutionSpec& spec, WinogradShape shape) {
  const auto covers = [](const WindowAxis& axis, WinogradShape::Axis form) {
    return axis.kernel == form.kernel && axis.stride == 1 && axis.dilation == 1;
  };
  const auto& [depth, height, width] = spec.window;
  return depth == WindowAxis{} && covers(height, shape.y) && covers(width, shape.x);
}

Tiling::Tiling(const ConvolutionSpec& spec, Direction direction, WinogradShape shape)
    : points(shape.points()),
      depth(SourceChannels(spec, direction) / spec.groups),
      columns(TargetChannels(spec, direction) / spec.groups),
      width(PanelWidth(columns)),
      panels(DivideUp(columns, width)) {
  const WindowAxis &y = spec.window.height, &x = spec.window.width;
  const auto start = [&](const WindowAxis& axis) {
    return direction == Direction::kForward ? -axis.pad : axis.pad - (axis.kernel - 1);
  };
  const auto down = static_cast<int>(DivideUp(TargetCount(y, direction), shape.y.tile));
  const auto across = static_cast<int>(DivideUp(TargetCount(x, direction), shape.x.tile));
  source = {shape,
            down,
            across,
            start(y),
            start(x),
            SourceCount(y, direction),
            SourceCount(x, direction),
            SourceMaps(spec, direction).stride()};
  target = {shape,
            down,
            across,
            0,
            0,
            TargetCount(y, direction),
            TargetCount(x, direction),
            TargetMaps(spec, direction).stride()};
  tiles = spec.batch * down * across;
}

Range FreshPixels(const TileGrid& grid, int size, Range tiles) {
  const auto reached = [&](int64_t end) {
    const int64_t rows = DivideUp(end, grid.across);
    const int64_t image = (rows - 1) / grid.down, row = (rows - 1) % grid.down;
    const int64_t y =
        std::clamp<int64_t>(grid.top + row * grid.shape.y.tile + size, 0, grid.height);
    return end == 0 ? 0 : (image * grid.height + y) * grid.width * grid.pixel_stride;
  };
  return {reached(tiles.begin), reached(tiles.end)};
}

void FinishOutputs(const TileGrid& grid, Range tiles, int64_t channels, const Spectra& spectra,
                   const Epilogue& epilogue, float* images) {
  RestoreOutputs(grid, tiles, channels, spectra, epilogue, images);
  if (!epilogue.tail) return;
  const int64_t tall = grid.shape.y.tile, wide = grid.shape.x.tile;
  for (int64_t tile = tiles.begin, end = 0; tile < tiles.end; tile = end) {
    const int64_t row = tile / grid.across, top = row % grid.down * tall;
    end = std::min(tiles.end, (row + 1) * grid.across);
    const int64_t left = tile % grid.across * wide;
    const int64_t width = std::min((end - tile) * wide, grid.width - left);
    for (int64_t y = top; y < std::min<int64_t>(top + tall, grid.height); ++y) {
      const int64_t pixel = (row / grid.down * grid.height + y) * grid.width + left;
      epilogue.tail->Apply(images + pixel * grid.pixel_stride, width, channels);
    }
  }
}

std::vector<int64_t> Multiples(int64_t count, int64_t step) {
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

void ShareInputs(ThreadPool& pool, const Tiling& tiling, Range tiles, const float* images,
                 const Spectra& spectra) {
  ParallelFor(pool, tiles.size(), tiling.points * tiling.depth, [&](Range part, int) {
    TransformInputs(tiling.source, {tiles.begin + part.begin, tiles.begin + part.end}, tiling.depth,
                    images, spectra.From(part.begin));
  });
}

}  // namespace crema::cpu
