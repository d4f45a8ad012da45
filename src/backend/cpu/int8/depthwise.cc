// A depthwise sum has at most 25 products of two bytes, which float32 holds exactly. So the float
// kernel does the arithmetic, on a few rows at a time that each thread keeps in its own cache.
#include "backend/cpu/convolution/depthwise.h"

#include "backend/cpu/convolution/sliding_kernels.h"
#include "backend/cpu/int8/operations.h"
#include "backend/cpu/int8/requantizer.h"
#include "backend/cpu/matrix/product_kernels.h"

namespace crema::cpu {
namespace {

constexpr int64_t kBlockChannels = 64;

class Int8Depthwise final : public Int8Operation {
 public:
  Int8Depthwise(CpuDevice& device, const Int8ConvolutionSpec& spec)
      : device_(device),
        spec_(spec),
        y_(spec.geometry.window.height),
        x_(spec.geometry.window.width),
        channels_(spec.geometry.groups),
        tap_stride_(OddLines(channels_)),
        stride_(RoundUp(std::min(channels_, kBlockChannels), kFloatsPerLine)),
        zeros_(x_.input * stride_),
        requantizer_(spec.geometry.output(), spec.codings) {}

  std::string name() const override { return "int8 depthwise"; }

  void Run(const void* x, const Filter& filter, Stages stages, void* y) override {
    const int64_t floats = y_.kernel * x_.kernel * tap_stride_;
    const auto* weights = static_cast<const float*>(filter.cache.Get(
        device_, "int8 depthwise",
        floats * sizeof(float) + channels_ * sizeof(Requantizer::Meaning), filter.version,
        [&](void* copy) { Pack(filter.weights, static_cast<float*>(copy)); }));
    const auto* meanings = reinterpret_cast<const Requantizer::Meaning*>(weights + floats);
    requantizer_.Bind(stages, filter.version, y, [&](int64_t c) -> Requantizer::Meaning {
      return {meanings[c].scale * spec_.input.scale, meanings[c].bias};
    });
    const auto* bytes = spec_.codings.x ? static_cast<const uint8_t*>(x) : Round(x);
    const auto own = device_.ThreadScratch((y_.kernel * x_.input + x_.output) * stride_);
    // Tasks are bands of rows, so that a thread reads the rows that it wrote in the layer before.
    // If bands would be so short that their inputs mostly overlap, the channels are divided too.
    const int64_t rows = spec_.geometry.batch * y_.output;
    const int64_t blocks = DivideUp(channels_, kBlockChannels);
    const int64_t tasks = TaskCount(device_.pool(), rows * blocks, 8 * x_.output * stride_);
    const int64_t bands = std::clamp<int64_t>(rows / (4 * y_.kernel), 1, tasks);
    const int64_t parts = std::min(DivideUp(tasks, bands), blocks);
    device_.pool().Run(bands * parts, [&](int64_t task, int thread) {
      ForEachBlock(PartOf(channels_, task % parts, parts, kBlockChannels), kBlockChannels,
                   kBlockChannels, [&](Range channels) {
                     RunRows(PartOf(rows, task / parts, bands), channels, bytes, weights,
                             own[thread]);
                   });
    });
    requantizer_.RequireFinite();
  }

 private:
  void Pack(const void* floats, float* weights) const {
    const int64_t taps = y_.kernel * x_.kernel;
    std::fill_n(weights, taps * tap_stride_, 0.0f);
    auto* meanings = reinterpret_cast<Requantizer::Meaning*>(weights + taps * tap_stride_);
    for (int64_t c = 0; c < channels_; ++c) {
      const RoundedFilter filter = RoundFilter(spec_, floats, c);
      meanings[c] = {filter.scale, filter.bias};
      for (int64_t tap = 0; tap < taps; ++tap) weights[tap * tap_stride_ + c] = filter.values[tap];
    }
  }

  // Quantizes float32 images into scratch memory, with the same strides.
  const uint8_t* Round(const void* x) {
    const FeatureMaps maps = spec_.geometry.input();
    auto* bytes = static_cast<uint8_t*>(device_.Scratch(maps.extent() + kByteOperandSlack));
    ParallelFor(device_.pool(), maps.pixels(), channels_, [&](Range pixels, int) {
      const int64_t run = maps.stride() == channels_ ? pixels.size() : 1;
      for (int64_t at = pixels.begin * maps.stride(); at < pixels.end * maps.stride();
           at += run * maps.stride()) {
        if (!QuantizeRun(static_cast<const float*>(x) + at, run * channels_, spec_.input, 1,
                         bytes + at))
          requantizer_.NoteNonFinite();
      }
    });
    return bytes;
  }

  // The workspace is a ring of input rows, and then one row of sums.
  void RunRows(Range rows, Range channels, const uint8_t* x, const float* weights,
               float* workspace) {
    const int64_t row_size = x_.input * stride_, x_stride = spec_.geometry.input().stride();
    float* const sums = workspace + y_.kernel * row_size;
    std::array<int64_t, SlidingRow::kLargestKernel> held;
    held.fill(-1);
    SlidingRow sliding{x_.kernel, x_.stride, x_.pad,
                       x_.input,  x_.output, RoundUp(channels.size(), VectorLanes()),
                       stride_,   stride_};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int tap = 0; tap < y_.kernel; ++tap) {
        const int y = y_.Source(static_cast<int>(row % y_.output), tap);
        sliding.rows[tap] = zeros_.data();
        if (!y_.Contains(y)) continue;
        const int64_t source = row / y_.output * y_.input + y, slot = y % y_.kernel;
        sliding.rows[tap] = workspace + slot * row_size;
        if (std::exchange(held[slot], source) == source) continue;
        CentrePixels(x + source * x_.input * x_stride + channels.begin, x_.input, channels.size(),
                     x_stride, spec_.input.zero_point, workspace + slot * row_size, stride_);
      }
      SlideFilter(sliding, weights + channels.begin, tap_stride_, {}, sums);
      requantizer_.Apply({sums, Element::kFloat, stride_}, {row * x_.output, x_.output}, channels);
    }
  }

  CpuDevice& device_;
  Int8ConvolutionSpec spec_;
  WindowAxis y_, x_;
  int64_t channels_, tap_stride_, stride_;
  std::vector<float> zeros_;
  Requantizer requantizer_;
};

}  // namespace

bool Int8DepthwiseCovers(const Int8ConvolutionSpec& spec) {
  return IsDepthwise(spec.geometry) && !spec.is_transposed && CanSlide(spec.geometry.window);
}

std::unique_ptr<Int8Operation> MakeInt8Depthwise(CpuDevice& device,
                                                 const Int8ConvolutionSpec& spec) {
  return std::make_unique<Int8Depthwise>(device, spec);
}

}  // namespace crema::cpu
