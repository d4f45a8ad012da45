// Costs are in cycles, on a core that does two vector multiply-adds per cycle. The constants are
// estimates, checked against timings on AVX2. They need only be good enough to rank the methods.
#include "backend/cpu/convolution/method.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/convolution/depthwise.h"
#include "backend/cpu/matrix/product_kernels.h"
#include "backend/cpu/winograd/tiling.h"

namespace crema::cpu {
namespace {

enum class Product { kForward, kDataGradient, kFilterGradient };

constexpr double kTileOverhead = 20;  // For starting and storing a register tile.
constexpr double kTransformCost = 3;  // For each vector that a Winograd transform converts.
constexpr double kGatherCost = 0.7;   // For each weight that is repacked from Caffe's order.
constexpr double kMemoryCost = 0.8;   // For each float that comes from main memory.
constexpr double kSharedCost = 0.25;  // For each float that comes from the shared cache.
constexpr double kExchangeCost = 1;   // For each float that one thread writes and another reads.
constexpr double kSynchronizeCost = 2000;  // For one more parallel run of the thread pool.
constexpr double kGemmOverhead = 1.05;     // A factor for padding the images and listing offsets.
// A factor for transforming only one panel of each pixel's channels at a time.
constexpr double kScatterPenalty = 1.5;
constexpr double kPrivateCacheFloats = 64 << 10, kSharedCacheFloats = 1 << 20;

class CostModel {
 public:
  CostModel(const ConvolutionSpec& spec, Product product, int threads)
      : spec_(spec),
        direction_(product == Product::kDataGradient ? Direction::kBackward : Direction::kForward),
        sums_filters_(product == Product::kFilterGradient),
        learning_(spec.filter_gradient),
        threads_(threads),
        lanes_(VectorLanes()) {}

  // Returns the cost of one group.
  double operator()(const Method& method) const {
    if (method.kind == Method::Kind::kDepthwise) return 0;
    if (method.kind == Method::Kind::kGemm) return Gemm();
    const Tiling tiling(spec_, direction_, method.plan.shape);
    return method.plan.schedule == Schedule::kByTiles ? ByTiles(tiling) : ByFilters(tiling);
  }

 private:
  double Vectors(int64_t channels) const { return DivideUp(channels, lanes_); }

  // Returns the cost of a matrix product. In a tile with few sums, each step through the depth
  // waits for the latency of the step before.
  double Multiply(double rows, int64_t columns, double depth) const {
    const double panels = DivideUp(columns, PanelWidth(columns));
    const double tiles = panels * std::ceil(rows / kTileRows);
    return depth * std::max(rows * Vectors(columns) / 2, 4 * tiles) + kTileOverhead * tiles;
  }

  // Returns the cost of each reading of an array of `floats` values that is read many times.
  static double Reread(double floats) {
    if (floats <= kPrivateCacheFloats) return 0;
    return floats * (floats <= kSharedCacheFloats ? kSharedCost : kMemoryCost / 2);
  }

  // Adds the cost of reading prepacked weights from memory, which mostly overlaps the arithmetic.
  static double Overlap(double arithmetic, double floats) {
    const double memory = floats * kMemoryCost;
    return std::max(arithmetic, memory) + std::min(arithmetic, memory) / 4;
  }

  double Gemm() const {
    const Window& window = spec_.window;
    // Backward, the taps are divided among the phases of the stride.
    const double pixels = spec_.batch * (direction_ == Direction::kForward
                                             ? window.outputs()
                                             : 1.0 * window.inputs() / StrideProduct(window));
    const int64_t columns = TargetChannels(spec_, direction_) / spec_.groups;
    const int64_t sources = SourceChannels(spec_, direction_) / spec_.groups;
    const double depth = sources * window.taps();
    const double weights = depth * columns;
    const double arithmetic = kGemmOverhead * (sums_filters_ ? Multiply(depth, columns, pixels)
                                                             : Multiply(pixels, columns, depth));
    return (learning_ ? arithmetic + 2 * kGatherCost * weights : Overlap(arithmetic, weights)) /
           threads_;
  }

  double TileTransforms(const Tiling& t) const {
    return kTransformCost * t.tiles * t.points * (Vectors(t.depth) + Vectors(t.columns));
  }
  double FilterTransform(const Tiling& t) const {
    return t.depth * (kGatherCost * t.columns * spec_.window.taps() +
                      kTransformCost / 2 * t.points * Vectors(t.columns));
  }
  double Products(const Tiling& t, double tiles) const {
    return t.points * (sums_filters_ ? Multiply(t.depth, t.columns, tiles)
                                     : Multiply(tiles, t.columns, t.depth));
  }

  double ByTiles(const Tiling& t) const {
    const double filters = t.points * t.depth * t.columns;
    const double own = DivideUp(t.tiles, threads_), blocks = std::ceil(own / kLeastBlockTiles);
    const double arithmetic =
        blocks * (Products(t, own / blocks) + Reread(filters)) + TileTransforms(t) * own / t.tiles;
    if (!learning_) return Overlap(arithmetic, filters);
    return arithmetic + (FilterTransform(t) + 2 * Reread(filters)) / threads_ +
           (sums_filters_ ? (blocks + 1) * Reread(filters) : 0);
  }

  double ByFilters(const Tiling& t) const {
    const double share = 1.0 * DivideUp(t.panels, threads_) / t.panels;
    const double rounds = DivideUp(t.tiles, kTilesPerRound), tiles = t.tiles / rounds;
    const double inputs = t.points * tiles * t.depth;
    // The inputs go out to the shared cache, and come back for each panel, mostly prefetched.
    const double passing = std::min(Reread(inputs), inputs * kSharedCost) * (2 + t.panels / 4.0);
    const double arithmetic =
        share * (Products(t, tiles) + kScatterPenalty * TileTransforms(t) / rounds + passing);
    const double exchange = threads_ > 1 ? kExchangeCost * inputs : 0;
    return rounds * (kSynchronizeCost + exchange +
                     (learning_ ? arithmetic + share * FilterTransform(t)
                                : Overlap(arithmetic, share * t.points * t.depth * t.columns)));
  }

  const ConvolutionSpec& spec_;
  Direction direction_;
  bool sums_filters_, learning_;
  int threads_, lanes_;
};

}  // namespace

std::string Method::name() const {
  if (kind != Kind::kWinograd) return kind == Kind::kGemm ? "gemm" : "depthwise";
  return "winograd" + std::to_string(plan.shape.tile()) +
         (plan.schedule == Schedule::kByTiles ? "t" : "f");
}

std::vector<Method> PossibleMethods(const ConvolutionSpec& spec) {
  std::vector<Method> methods{{Method::Kind::kGemm}};
  if (IsDepthwise(spec)) methods.push_back({Method::Kind::kDepthwise});
  for (const WinogradShape shape : kWinogradShapes) {
    if (spec.keep_ties || !WinogradCovers(spec, shape)) continue;
    for (const Schedule schedule : {Schedule::kByTiles, Schedule::kByFilters}) {
      methods.push_back({Method::Kind::kWinograd, {shape, schedule}});
    }
  }
  return methods;
}

Methods ChooseMethods(const ConvolutionSpec& spec, int threads) {
  const std::vector<Method> methods = PossibleMethods(spec);
  const auto quickest = [&](Product product) {
    return std::ranges::min(methods, {}, CostModel(spec, product, threads));
  };
  return {quickest(Product::kForward), quickest(Product::kDataGradient),
          quickest(Product::kFilterGradient)};
}

double EstimateCycles(const ConvolutionSpec& spec, Direction direction) {
  const CostModel cost(
      spec, direction == Direction::kForward ? Product::kForward : Product::kDataGradient, 1);
  return spec.groups * cost(std::ranges::min(PossibleMethods(spec), {}, cost));
}

}  // namespace crema::cpu
