// Winograd's filter gradient. For each point of the transformed tiles:
//   dw (depth × columns) = inputsᵀ (depth × tiles) · dy (tiles × columns).
// The depth, which is the input channels, is taken a strip at a time.
#include <algorithm>

#include "backend/cpu/matrix/copy_kernels.h"
#include "backend/cpu/matrix/product_kernels.h"
#include "backend/cpu/winograd/tiling.h"
#include "backend/cpu/winograd/winograd.h"

namespace crema::cpu {
namespace {

constexpr int64_t kStrip = 48;  // A multiple of kTileRows, and of every vector length.

class WinogradFilterProduct : public FilterProduct {
 protected:
  // At most `most_tiles` tiles are multiplied at once.
  WinogradFilterProduct(CpuDevice& device, const ConvolutionSpec& spec, WinogradShape shape,
                        int64_t most_tiles)
      : device_(device),
        tiling_(spec, Direction::kForward, shape),
        groups_(spec.groups),
        block_tiles_(std::min(tiling_.tiles, most_tiles)),
        strip_(std::min(kStrip, RoundUp(tiling_.depth, VectorLanes()))),
        strips_(DivideUp(tiling_.depth, strip_)),
        input_layout_(tiling_.points, block_tiles_, tiling_.depth, strip_),
        sum_layout_(tiling_.points, strip_, tiling_.width, tiling_.width),
        input_rows_(Multiples(strip_, 1)),
        input_depth_(Multiples(block_tiles_, strip_)),
        sum_rows_(Multiples(strip_, tiling_.width)) {}

  int64_t Rows(int64_t strip) const { return std::min(strip_, tiling_.depth - strip * strip_); }
  int64_t Columns(int64_t panel) const {
    return std::min(tiling_.width, tiling_.columns - panel * tiling_.width);
  }

  // Describes the product for one point, strip and panel. `gradients` is the transformed dy for
  // that point and panel.
  PanelProduct Product(int64_t tiles, const Spectra& inputs, int64_t strip, int64_t panel,
                       int64_t point, const float* gradients, const Spectra& sums) const {
    return {Rows(strip),
            RoundUp(Columns(panel), lanes_),
            tiles,
            inputs.at(strip, point),
            input_rows_.data(),
            input_depth_.data(),
            gradients,
            tiling_.width,
            sums.at(0, point),
            sum_rows_.data()};
  }

  int64_t staging_size() const {
    return RoundUp(strip_ * tiling_.source.shape.taps() * tiling_.width, kFloatsPerLine);
  }

  // Transforms the sums for one strip and panel back to taps, and adds those to the group's dw.
  void AddToGradient(const Spectra& sums, int64_t strip, int64_t panel, float* staging,
                     float* dw) const {
    const Tiling& t = tiling_;
    const int64_t taps = t.source.shape.taps();
    RestoreFilters(t.source.shape, Rows(strip), sums, staging);
    float* first = dw + (panel * t.width * t.depth + strip * strip_) * taps;
    Transpose(
        {Rows(strip) * taps, Columns(panel), staging, t.width, {first, true}, t.depth * taps});
  }

  CpuDevice& device_;
  const Tiling tiling_;
  const int64_t groups_, block_tiles_, strip_, strips_;
  const SpectraLayout input_layout_, sum_layout_;

  // The operands of one group.
  struct Operands {
    const float *x, *dy;
    float* dw;
  };
  Operands OfGroup(int64_t group, const Operands& all) const {
    const Tiling& t = tiling_;
    return {all.x + group * t.depth, all.dy + group * t.columns,
            all.dw + group * t.depth * t.columns * t.source.shape.taps()};
  }

 private:
  int64_t lanes_ = VectorLanes();
  std::vector<int64_t> input_rows_, input_depth_, sum_rows_;
};

// Each task sums over its own tiles, for all the filters.
class FilterProductByTiles final : public WinogradFilterProduct {
 public:
  FilterProductByTiles(CpuDevice& device, const ConvolutionSpec& spec, WinogradShape shape)
      : WinogradFilterProduct(device, spec, shape, 2 * kLeastBlockTiles),
        gradient_layout_(tiling_.points, block_tiles_, tiling_.columns, tiling_.width),
        tasks_(std::min<int64_t>(device.pool().size(), tiling_.tiles)),
        task_size_(strips_ * tiling_.panels * sum_layout_.size()),
        thread_size_(std::max(input_layout_.size() + gradient_layout_.size(), staging_size())) {}

 private:
  // Narrow groups share lines of the cache, so a block of tiles goes through several in turn.
  void Run(const float* x, const float* dy, float* dw) override {
    constexpr int64_t kSumFloats = 64 << 10;
    const int64_t most = std::max<int64_t>(1, kSumFloats / task_size_);
    ForEachBlock({0, groups_}, most, 1, [&](Range groups) { RunGroups(groups, {x, dy, dw}); });
  }

  void RunGroups(Range groups, const Operands& all) {
    const Tiling& t = tiling_;
    ThreadPool& pool = device_.pool();
    const int64_t task_stride = groups.size() * task_size_;
    float* const partials = ScratchArrays(device_, tasks_ * task_stride)[0];
    const auto workspaces = device_.ThreadScratch(thread_size_);
    pool.Run(tasks_, [&](int64_t task, int thread) {
      const Range own = PartOf(t.tiles, task, tasks_);
      ForEachBlock(own, block_tiles_, 1, [&](Range tiles) {
        for (int64_t i = 0; i < groups.size(); ++i) {
          const Operands group = OfGroup(groups.begin + i, all);
          SumBlock(tiles, group.x, group.dy,
                   {partials + task * task_stride + i * task_size_, tiles.begin > own.begin},
                   workspaces[thread]);
        }
      });
    });
    const int64_t size = sum_layout_.size(), per_group = strips_ * t.panels;
    ParallelFor(pool, groups.size() * per_group, tasks_ * size, [&](Range pieces, int thread) {
      for (int64_t piece = pieces.begin; piece < pieces.end; ++piece) {
        float* sums = partials + piece * size;
        SumRows(sums, tasks_, size, task_stride, {}, sums);
        AddToGradient(sum_layout_.In(sums), piece % per_group / t.panels, piece % t.panels,
                      workspaces[thread], OfGroup(groups.begin + piece / per_group, all).dw);
      }
    });
  }

  void SumBlock(Range tiles, const float* x, const float* dy, Sink<float> sums,
                float* workspace) const {
    const Tiling& t = tiling_;
    const Spectra inputs = input_layout_.In(workspace);
    const Spectra gradients = gradient_layout_.In(workspace + input_layout_.size());
    TransformInputs(t.source, tiles, t.depth, x, inputs);
    TransformGradients(t.target, tiles, t.columns, dy, gradients);
    PrefetchQueue prefetches;
    if (groups_ == 1) {
      const Range next{tiles.end, std::min(tiles.end + tiles.size(), t.tiles)};
      prefetches.Add(x, FreshPixels(t.source, t.source.shape.y.side(), next));
      prefetches.Add(dy, FreshPixels(t.target, t.target.shape.y.tile, next));
      prefetches.SpreadOver(t.points * t.panels * AdvancesInPanel(t.depth, tiles.size()));
    }
    for (int64_t point = 0; point < t.points; ++point) {
      for (int64_t strip = 0; strip < strips_; ++strip) {
        for (int64_t panel = 0; panel < t.panels; ++panel) {
          float* piece = sums.data + (strip * t.panels + panel) * sum_layout_.size();
          PanelProduct product = Product(tiles.size(), inputs, strip, panel, point,
                                         gradients.at(panel, point), sum_layout_.In(piece));
          product.prefetches = &prefetches;
          if (sums.accumulate) product.epilogue.addend = product.c;
          MultiplyPanel(product);
        }
      }
    }
  }

  SpectraLayout gradient_layout_;
  int64_t tasks_, task_size_, thread_size_;
};

// Each task sums over all the tiles of a round, for its own filters. Rounds are short, so that a
// panel of gradients stays in the cache while every strip passes.
class FilterProductByFilters final : public WinogradFilterProduct {
 public:
  FilterProductByFilters(CpuDevice& device, const ConvolutionSpec& spec, WinogradShape shape)
      : WinogradFilterProduct(device, spec, shape, kTilesPerRound / 2),
        gradient_layout_(tiling_.points, block_tiles_, tiling_.width, tiling_.width),
        thread_size_(gradient_layout_.size() + sum_layout_.size() + staging_size()) {}

 private:
  void Run(const float* x, const float* dy, float* dw) override {
    for (int64_t group = 0; group < groups_; ++group) RunGroup(OfGroup(group, {x, dy, dw}));
  }

  void RunGroup(const Operands& group) {
    const Tiling& t = tiling_;
    ThreadPool& pool = device_.pool();
    const auto workspaces = device_.ThreadScratch(thread_size_);
    const Spectra inputs = input_layout_.In(ScratchArrays(device_, input_layout_.size())[0]);
    ForEachBlock({0, t.tiles}, block_tiles_, 1, [&](Range tiles) {
      ShareInputs(pool, t, tiles, group.x, inputs);
      ParallelFor(pool, t.panels, t.points * t.depth * t.width, [&](Range panels, int thread) {
        for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
          AddPanel(tiles, inputs, group.dy, panel, group.dw, workspaces[thread]);
        }
      });
    });
  }

  void AddPanel(Range tiles, const Spectra& inputs, const float* dy, int64_t panel, float* dw,
                float* workspace) const {
    const Tiling& t = tiling_;
    const Spectra gradients = gradient_layout_.In(workspace);
    const Spectra sums = sum_layout_.In(workspace + gradient_layout_.size());
    TransformGradients(t.target, tiles, Columns(panel), dy + panel * t.width, gradients);
    for (int64_t strip = 0; strip < strips_; ++strip) {
      for (int64_t point = 0; point < t.points; ++point) {
        PanelProduct product =
            Product(tiles.size(), inputs, strip, panel, point, gradients.at(0, point), sums);
        product.upcoming = inputs.at(strip, point + 1);
        product.upcoming_count = tiles.size() * strip_;
        MultiplyPanel(product);
      }
      AddToGradient(sums, strip, panel, sums.data + sum_layout_.size(), dw);
    }
  }

  SpectraLayout gradient_layout_;
  int64_t thread_size_;
};

}  // namespace

std::unique_ptr<FilterProduct> MakeWinogradFilterProduct(CpuDevice& device,
                                                         const ConvolutionSpec& spec,
                                                         WinogradPlan plan) {
  if (plan.schedule == Schedule::kByTiles) {
    return std::make_unique<FilterProductByTiles>(device, spec, plan.shape);
  }
  return std::make_unique<FilterProductByFilters>(device, spec, plan.shape);
}

}  // namespace crema::cpu
