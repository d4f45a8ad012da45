#include "backend/cpu/cpu_device.h"
#include "backend/cpu/int8/requantizer.h"

namespace crema {
namespace cpu {
namespace {

class Int8Pooling final : public Int8Operation {
 public:
  Int8Pooling(CpuDevice& device, const PoolingSpec& spec, const Int8Codings& codings)
      : device_(device),
        spec_(spec),
        input_(codings.x.value_or(Quantization())),
        stencil_(spec.window, Direction::kForward, spec.input(), spec.output(),
                 device.pool().size()),
        requantizer_(spec.output(), codings) {}

  std::string name() const override { return is_max() ? "int8 max" : "int8 average"; }

  void Run(const void* x, const Filter& /*filter*/, Stages /*stages*/, void* y) override {
    requantizer_.Bind({}, 0, y, [&](int64_t) { return Requantizer::Meaning{input_.scale, 0}; });
    const int64_t blocks = DivideUp(spec_.channels, kPooledChannels);
    const auto pool = [&](Range tasks, int thread) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        const int64_t row = task / blocks, first = task % blocks * kPooledChannels;
        const Range channels{first, std::min(first + kPooledChannels, spec_.channels)};
        const uint8_t* from = static_cast<const uint8_t*>(x) + first;
        stencil_.ForEachRun({row, row + 1}, thread, nullptr, nullptr, [&](const PixelRun& run) {
          if (!is_max()) return Average(run, from, channels);
          PoolByteMaxima(run, from, channels.size(), static_cast<uint8_t*>(y) + first);
        });
      }
    };
    ParallelFor(device_.pool(), spec_.batch * stencil_.rows() * blocks,
                stencil_.row_cost() / blocks, pool);
  }

 private:
  bool is_max() const { return spec_.method == PoolMethod::kMax; }

  void Average(const PixelRun& run, const uint8_t* x, Range channels) {
    constexpr int64_t kPixels = 16;
    const auto& depth = spec_.window.depth;
    const auto& height = spec_.window.height;
    const auto& width = spec_.window.width;
    const int64_t first = run.target / spec_.output().stride(), row = first / width.output;
    const int row_taps = AveragedTaps(depth, static_cast<int>(row / height.output % depth.output)) *
                         AveragedTaps(height, static_cast<int>(row % height.output));
    const int64_t left = first % width.output;
    float means[kPixels * kPooledChannels];
    ForEachBlock({0, run.pixels}, kPixels, 1, [&](Range pixels) {
      for (int64_t i = pixels.begin; i < pixels.end; ++i) {
        const int taps = row_taps * AveragedTaps(width, static_cast<int>(left + i));
        PoolByteSums(run, i, x, input_.zero_point, 1 / static_cast<float>(taps),
                     means + (i - pixels.begin) * kPooledChannels);
      }
      requantizer_.Apply({means, Element::kFloat, kPooledChannels},
                         {first + pixels.begin, pixels.size()}, channels);
    });
  }

  CpuDevice& device_;
  PoolingSpec spec_;
  Quantization input_;
  Stencil stencil_;
  Requantizer requantizer_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Int8Operation> PrepareInt8Pooling(Device& device, const PoolingSpec& spec,
                                                  const Int8Codings& codings) {
  return std::make_unique<cpu::Int8Pooling>(dynamic_cast<cpu::CpuDevice&>(device), spec, codings);
}

}  // namespace crema
