// Winograd's forward product and data gradient. For each point of the transformed tiles:
//   outputs (tiles × columns) = inputs (tiles × depth) · filters (depth × columns).
#include <algorithm>
#include <numeric>

#include "backend/cpu/matrix/copy_kernels.h"
#include "backend/cpu/matrix/product_kernels.h"
#include "backend/cpu/matrix/strided_index.h"
#include "backend/cpu/winograd/tiling.h"
#include "backend/cpu/winograd/winograd.h"

namespace crema::cpu {
namespace {

// Filters are transformed for this many source channels at a time.
constexpr int64_t kFilterBlock = 128;
// Transformed filters of up to this many floats stay in the cache from one block to the next.
constexpr int64_t kResidentFilters = 32 << 10;

// The base of both schedules, which transforms the filters.
class WinogradProduct : public DataProduct {
 protected:
  WinogradProduct(CpuDevice& device, const ConvolutionSpec& spec, Direction direction,
                  WinogradShape shape)
      : device_(device),
        tiling_(spec, direction, shape),
        groups_(spec.groups),
        filter_layout_(tiling_.points, tiling_.depth, tiling_.columns, tiling_.width),
        weights_(spec,
                 FormName("winograd " + std::to_string(shape.tile()), direction, tiling_.width),
                 groups_ * filter_layout_.size()),
        forward_(direction == Direction::kForward),
        depth_stride_(forward_ ? shape.taps() : spec.fan_in()),
        column_stride_(forward_ ? spec.fan_in() : shape.taps()),
        block_rows_(kFilterBlock * shape.taps()),
        panel_columns_(Multiples(tiling_.width, column_stride_)) {
    StridedIndex{{kFilterBlock, depth_stride_}, {shape.taps(), 1}}.List(
        {0, std::ssize(block_rows_)}, block_rows_.data());
  }

  // The scratch that TransformBlock needs.
  int64_t staging_size() const { return kFilterBlock * shape().taps() * tiling_.width; }

  // Transforms one panel's filters for up to kFilterBlock source channels.
  void TransformBlock(const Filter& filter, int64_t group, int64_t panel, Range depth,
                      float* staging, const Spectra& spectra) const {
    const Tiling& t = tiling_;
    const Range columns = Columns(panel);
    const float* first = static_cast<const float*>(filter.weights) +
                         group * t.depth * t.columns * shape().taps() +
                         depth.begin * depth_stride_ + columns.begin * column_stride_;
    const int64_t rows = depth.size() * shape().taps();
    if (columns.size() < t.width) std::fill_n(staging, rows * t.width, 0.0f);
    PackPanels({rows, columns.size(), first, block_rows_.data(), panel_columns_.data(), staging,
                t.width, 0});
    TransformFilters(shape(), depth.size(), staging, /*flip=*/!forward_, spectra);
  }

  // Returns every group's transformed filters.
  const float* AllFilters(const Filter& filter, float* scratch, CpuDevice::Workspaces own) const {
    const Tiling& t = tiling_;
    return weights_.Get(device_, filter, scratch, [&](float* copy) {
      const auto transform = [&](Range panels, int thread) {
        for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
          Spectra spectra = filter_layout_.In(copy);
          spectra.data = spectra.at(panel, 0);
          ForEachBlock({0, t.depth}, kFilterBlock, 1, [&](Range depth) {
            TransformBlock(filter, panel / t.panels, panel % t.panels, depth, own[thread],
                           spectra.From(depth.begin));
          });
        }
      };
      ParallelFor(device_.pool(), groups_ * t.panels, t.points * t.depth * t.width, transform);
    });
  }

  Spectra GroupFilters(const float* all, int64_t group) const {
    return filter_layout_.In(const_cast<float*>(all) + group * filter_layout_.size());
  }

  WinogradShape shape() const { return tiling_.source.shape; }
  Range Columns(int64_t panel) const {
    return {panel * tiling_.width, std::min((panel + 1) * tiling_.width, tiling_.columns)};
  }

  CpuDevice& device_;
  const Tiling tiling_;
  const int64_t groups_;
  const SpectraLayout filter_layout_;
  const ArrangedWeights weights_;

 private:
  bool forward_;
  int64_t depth_stride_, column_stride_;  // The filter's strides, in Caffe's order.
  std::vector<int64_t> block_rows_, panel_columns_;
};

class ProductByTiles final : public WinogradProduct {
 public:
  ProductByTiles(CpuDevice& device, const ConvolutionSpec& spec, Direction direction,
                 WinogradShape shape)
      : WinogradProduct(device, spec, direction, shape) {
    const Tiling& t = tiling_;
    // Narrow groups are transformed several at a time, so that whole lines of the cache are used.
    constexpr int64_t kJoinedChannels = 64;
    const int64_t widest = std::max(t.depth, t.columns);
    if (t.depth % lanes_ == 0 && t.columns % lanes_ == 0)
      joined_ = std::clamp<int64_t>(kJoinedChannels / widest, 1, groups_);
    while (groups_ % joined_ != 0) --joined_;
    // A block should fit the second-level cache, but must also make good use of each filter.
    constexpr int64_t kBlockFloats = 96 << 10;
    const int64_t stride = RoundUp(joined_ * widest, lanes_);
    const int64_t most =
        std::clamp(kBlockFloats / (t.points * stride), kLeastBlockTiles, 2 * kLeastBlockTiles);
    const int64_t threads = device.pool().size();
    blocks_ = std::min(
        RoundUp(DivideUp(t.tiles, most), threads / std::gcd(threads, groups_ / joined_)), t.tiles);
    // Blocks that are multiples of kTileRows are quickest, unless they would load the threads
    // unevenly.
    unit_ = t.tiles >= 4 * kTileRows * blocks_ ? kTileRows : 1;
    const int64_t block_tiles = RoundUp(DivideUp(t.tiles, blocks_), unit_);
    layout_ = {t.points + 1, block_tiles, stride, stride};
    thread_size_ = std::max(layout_.size(), staging_size());
    rows_ = Multiples(block_tiles, stride);
    depth_ = Multiples(t.depth, 1);
  }

  void Run(const float* source, Stages /*prologue*/, const Filter& filter, const Epilogue& epilogue,
           float* target) override {
    const Tiling& t = tiling_;
    ThreadPool& pool = device_.pool();
    const auto own = device_.ThreadScratch(thread_size_);
    const float* filters =
        AllFilters(filter, ScratchArrays(device_, weights_.scratch_size())[0], own);
    // A thread keeps to its own pixels, unless it would then have to read too many filters.
    const int64_t sets = groups_ / joined_;
    const bool by_pixels = t.tiles >= kLeastBlockTiles * pool.size();
    ParallelFor(pool, sets * blocks_, layout_.size(), [&](Range tasks, int thread) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        const int64_t block = by_pixels ? task / sets : task % blocks_;
        const int64_t group = (by_pixels ? task % sets : task / blocks_) * joined_;
        const int64_t channel = group * t.columns;
        RunBlock(PartOf(t.tiles, block, blocks_, unit_), source + group * t.depth,
                 filters + group * filter_layout_.size(), epilogue.From(channel, channel),
                 target + channel, own[thread]);
      }
    });
  }

 private:
  // Transforms, multiplies and transforms back one block of tiles, for joined_ adjacent groups.
  void RunBlock(Range tiles, const float* source, const float* all_filters,
                const Epilogue& epilogue, float* target, float* workspace) const {
    const Tiling& t = tiling_;
    // Each point's outputs overwrite the previous point's inputs, which halves the footprint.
    const Spectra outputs = layout_.In(workspace), inputs = layout_.In(outputs.at(0, 1));
    TransformInputs(t.source, tiles, joined_ * t.depth, source, inputs);
    PrefetchQueue prefetches;
    if (groups_ == joined_) {
      const Range next{tiles.end, std::min(tiles.end + tiles.size(), t.tiles)};
      const Range written = FreshPixels(t.target, shape().y.tile, tiles);
      prefetches.Add(source, FreshPixels(t.source, shape().y.side(), next));
      prefetches.Add(target, written);
      if (epilogue.addend != target) prefetches.Add(epilogue.addend, written);
      prefetches.SpreadOver(joined_ * t.points * t.panels * AdvancesInPanel(tiles.size(), t.depth));
    }
    const bool streams = groups_ * filter_layout_.size() > kResidentFilters;
    for (int64_t point = 0; point < t.points; ++point) {
      for (int64_t group = 0; group < joined_; ++group) {
        const Spectra filters = GroupFilters(all_filters, group);
        for (int64_t panel = 0; panel < t.panels; ++panel) {
          const Range columns = Columns(panel);
          const float* upcoming =
              panel + 1 < t.panels ? filters.at(panel + 1, point) : filters.at(0, point + 1);
          MultiplyPanel({tiles.size(), RoundUp(columns.size(), lanes_), t.depth,
                         inputs.at(0, point) + group * t.depth, rows_.data(), depth_.data(),
                         filters.at(panel, point), t.width,
                         outputs.at(0, point) + group * t.columns + columns.begin, rows_.data(),
                         Epilogue{}, streams ? upcoming : nullptr, t.depth * t.width, &prefetches});
        }
      }
    }
    FinishOutputs(t.target, tiles, joined_ * t.columns, outputs, epilogue, target);
  }

  int64_t lanes_ = VectorLanes(), joined_ = 1;
  int64_t blocks_, unit_, thread_size_;
  SpectraLayout layout_;
  std::vector<int64_t> rows_, depth_;
};

// While they are being learned, the filters are transformed as they are used and never stored.
class ProductByFilters final : public WinogradProduct {
 public:
  ProductByFilters(CpuDevice& device, const ConvolutionSpec& spec, Direction direction,
                   WinogradShape shape)
      : WinogradProduct(device, spec, direction, shape),
        cached_(weights_.scratch_size() == 0),
        round_tiles_(std::min(tiling_.tiles, kTilesPerRound)) {
    const Tiling& t = tiling_;
    const int64_t block =
        RoundUp(cached_ ? t.depth : std::min(t.depth, kFilterBlock), VectorLanes());
    input_layout_ = {t.points, round_tiles_, t.depth, block};
    output_layout_ = {t.points, round_tiles_, t.width, t.width};
    block_layout_ = {t.points, kFilterBlock, t.width, t.width};
    thread_size_ = staging_size() + output_layout_.size() + block_layout_.size();
    input_rows_ = Multiples(round_tiles_, block);
    output_rows_ = Multiples(round_tiles_, t.width);
    depth_ = Multiples(block, 1);
  }

  void Run(const float* source, Stages /*prologue*/, const Filter& filter, const Epilogue& epilogue,
           float* target) override {
    const Tiling& t = tiling_;
    ThreadPool& pool = device_.pool();
    const auto own = device_.ThreadScratch(thread_size_);
    const Spectra inputs = input_layout_.In(ScratchArrays(device_, input_layout_.size())[0]);
    const float* filters = cached_ ? AllFilters(filter, nullptr, own) : nullptr;
    for (int64_t group = 0; group < groups_; ++group) {
      ForEachBlock({0, t.tiles}, round_tiles_, 1, [&](Range tiles) {
        ShareInputs(pool, t, tiles, source + group * t.depth, inputs);
        ParallelFor(pool, t.panels, t.points * t.depth * t.width, [&](Range panels, int thread) {
          float* workspace = own[thread];
          for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
            const int64_t channel = group * t.columns + Columns(panel).begin;
            FinishOutputs(t.target, tiles, Columns(panel).size(),
                          Multiply(inputs, tiles.size(), filter, filters, group, panel, workspace),
                          epilogue.From(channel, channel), target + channel);
          }
        });
      });
    }
  }

 private:
  // Returns one panel's outputs, which lie in the workspace.
  Spectra Multiply(const Spectra& inputs, int64_t tiles, const Filter& filter, const float* all,
                   int64_t group, int64_t panel, float* workspace) const {
    const Tiling& t = tiling_;
    const Spectra outputs = output_layout_.In(workspace + staging_size());
    Spectra filters = block_layout_.In(outputs.data + output_layout_.size());
    if (cached_) {
      filters = GroupFilters(all, group);
      filters.data = filters.at(panel, 0);
    }
    for (int64_t block = 0; block * inputs.block < t.depth; ++block) {
      const Range depth{block * inputs.block, std::min((block + 1) * inputs.block, t.depth)};
      if (!cached_) TransformBlock(filter, group, panel, depth, workspace, filters);
      for (int64_t point = 0; point < t.points; ++point) {
        float* sums = outputs.at(0, point);
        const Spectra& streamed = cached_ ? filters : inputs;
        MultiplyPanel({tiles, t.width, depth.size(), inputs.at(block, point), input_rows_.data(),
                       depth_.data(), filters.at(0, point), t.width, sums, output_rows_.data(),
                       Epilogue{.addend = block > 0 ? sums : nullptr},
                       streamed.at(block, point + 1), streamed.point_stride});
      }
    }
    return outputs;
  }

  bool cached_;
  int64_t round_tiles_, thread_size_;
  SpectraLayout input_layout_, output_layout_, block_layout_;
  std::vector<int64_t> input_rows_, output_rows_, depth_;
};

}  // namespace

std::unique_ptr<DataProduct> MakeWinogradProduct(CpuDevice& device, const ConvolutionSpec& spec,
                                                 Direction direction, WinogradPlan plan) {
  if (plan.schedule == Schedule::kByTiles) {
    return std::make_unique<ProductByTiles>(device, spec, direction, plan.shape);
  }
  return std::make_unique<ProductByFilters>(device, spec, direction, plan.shape);
}

}  // namespace crema::cpu
