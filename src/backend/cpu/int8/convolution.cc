// Chooses a convolution's int8 method, and judges whether that beats float32.
#include <climits>

#include "backend/cpu/convolution/merged_groups.h"
#include "backend/cpu/convolution/method.h"
#include "backend/cpu/int8/operations.h"
#include "backend/cpu/matrix/product_kernels.h"
#include "core/speed_ups.h"

namespace crema {
namespace cpu {
namespace {

// A sum of up to this many products of a byte and a weight cannot overflow 32 bits.
constexpr int64_t kMostProducts = INT_MAX / (255 * 127);

// Estimates the cost of the int8 gemm, in the same cycles as convolution/method.cc.
double GemmCycles(const Int8ConvolutionSpec& spec, const DotKernel& kernel) {
  constexpr double kRequantizeCost = 5, kCopyCost = 2;  // For each vector of values.
  constexpr double kRowCost = 10;      // For listing a pixel's offsets and starting its tiles.
  constexpr double kMemoryCost = 0.2;  // For each byte of the weights.
  const ConvolutionSpec& g = spec.geometry;
  const FeatureMaps x = SourceMaps(g, DirectionOf(spec)), y = TargetMaps(g, DirectionOf(spec));
  const int64_t groups = g.groups / Int8MergedGroups(spec, kernel);
  const int64_t vectors = groups * DivideUp(y.channels / groups, kernel.lanes);
  const int64_t words = DivideUp(x.channels / groups * g.window.taps(), kernel.values_per_word);
  // Each pixel of the geometry's output, which is a deconvolution's input, meets every weight once.
  const double dots = 1.0 * g.output().pixels() * words * vectors;
  // As in float32, a tile that is one vector wide stalls on the latency of its own sums.
  const double cycles = std::max(kernel.cycles, y.channels / groups <= kernel.lanes ? 2.0 / 3 : 0);
  const double arithmetic =
      cycles * dots + kCopyCost * x.count() / VectorLanes() +
      y.pixels() * (kRowCost + kRequantizeCost * DivideUp(y.channels, VectorLanes()));
  const double memory = kMemoryCost * words * vectors * kernel.lanes * kernel.values_per_word;
  return std::max(arithmetic, memory) + std::min(arithmetic, memory) / 4;
}

}  // namespace
}  // namespace cpu

Int8Benefit JudgeInt8(const Int8ConvolutionSpec& spec) {
  const ConvolutionSpec& g = spec.geometry;
  const cpu::Direction direction = cpu::DirectionOf(spec);
  const int64_t products = int64_t{spec.inputs() / g.groups} * g.window.taps();
  if (products > cpu::kMostProducts || cpu::IsSparse(g.window) || g.output().count() == 0)
    return Int8Benefit::kImpossible;
  if (cpu::Int8DepthwiseCovers(spec)) return Int8Benefit::kAsNeighbours;
  if (!IsEnabled(SpeedUp::kFloatLayers)) return Int8Benefit::kFaster;
  // The extra cost of moving a float32 value and not a byte, when it is outside this core's cache.
  constexpr double kTrafficCost = 0.2;
  const double floats = cpu::EstimateCycles(cpu::WithMergedGroups(g), direction) +
                        kTrafficCost * static_cast<double>(g.input().count() + g.output().count());
  const double bytes = cpu::GemmCycles(spec, *cpu::DotKernels().front());
  if (bytes < 0.85 * floats) return Int8Benefit::kFaster;
  return bytes < 1.1 * floats ? Int8Benefit::kAsNeighbours : Int8Benefit::kSlower;
}

std::unique_ptr<Int8Operation> PrepareInt8Convolution(Device& device,
                                                      const Int8ConvolutionSpec& spec) {
  auto& host = dynamic_cast<cpu::CpuDevice&>(device);
  if (cpu::Int8DepthwiseCovers(spec) && !spec.is_portable)
    return cpu::MakeInt8Depthwise(host, spec);
  const auto kernels = cpu::DotKernels();
  return cpu::MakeInt8Gemm(host, spec, spec.is_portable ? *kernels.back() : *kernels.front());
}

}  // namespace crema
