#include "backend/cpu/convolution/depthwise.h"

#include <algorithm>
#include <optional>

#include "backend/cpu/convolution/depthwise_kernels.h"
#include "backend/cpu/convolution/sliding_rows.h"
#include "backend/cpu/matrix/copy_kernels.h"
#include "backend/cpu/pointwise/stages.h"
#include "backend/cpu/window/stencil.h"

namespace crema::cpu {
namespace {

std::optional<SlidingRows> SlidingRowsFor(const ConvolutionSpec& spec, Direction direction) {
  if (!SlidingRows::Covers(spec.window, direction)) return {};
  return SlidingRows(spec, direction);
}

class DepthwiseProduct final : public DataProduct {
 public:
  DepthwiseProduct(CpuDevice& device, const ConvolutionSpec& spec, Direction direction)
      : device_(device),
        spec_(spec),
        stencil_(spec.window, direction, spec.input(), spec.output(), device.pool().size()),
        sliding_(SlidingRowsFor(spec, direction)),
        direction_(direction),
        weights_(spec, "depthwise", spec.window.taps() * OddLines(spec.groups)) {}

  void Run(const float* source, Stages /*prologue*/, const Filter& filter, const Epilogue& epilogue,
           float* target) override {
    const int64_t taps = spec_.window.taps(), stride = OddLines(spec_.groups);
    const auto [arranged] = ScratchArrays(device_, weights_.scratch_size());
    const float* weights = weights_.Get(device_, filter, arranged, [&](float* copy) {
      std::fill_n(copy, taps * stride, 0.0f);
      Transpose({spec_.groups,
                 taps,
                 static_cast<const float*>(filter.weights),
                 taps,
                 {copy, false},
                 stride});
    });
    const int64_t width = TargetCount(spec_.window.width, direction_);
    const int64_t row_size = width * TargetMaps(spec_, direction_).stride();
    const bool reverses = direction_ == Direction::kBackward;
    const auto convolve = [&](Range rows, int thread) {
      if (!sliding_) {
        return stencil_.ForEachRun(rows, thread, source, target, [&](const PixelRun& run) {
          ApplyDepthwise(run, source, weights, stride, epilogue, target);
        });
      }
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        SlideFilter(sliding_->Row(row, source, target),
                    weights + (reverses ? taps - 1 : 0) * stride, reverses ? -stride : stride,
                    epilogue.From(row * row_size, 0), target + row * row_size);
      }
    };
    const auto apply = [&](Range rows, int thread) {
      if (!epilogue.tail) return convolve(rows, thread);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        convolve({row, row + 1}, thread);
        epilogue.tail->Apply(target + row * row_size, width, spec_.groups);
      }
    };
    ParallelFor(device_.pool(), spec_.batch * stencil_.rows(), stencil_.row_cost(), apply);
  }

 private:
  CpuDevice& device_;
  ConvolutionSpec spec_;
  Stencil stencil_;
  std::optional<SlidingRows> sliding_;
  Direction direction_;
  ArrangedWeights weights_;
};

class DepthwiseFilterProduct final : public FilterProduct {
 public:
  DepthwiseFilterProduct(CpuDevice& device, const ConvolutionSpec& spec)
      : device_(device),
        spec_(spec),
        stencil_(spec.window, Direction::kForward, spec.input(), spec.output(),
                 device.pool().size()),
        sliding_(SlidingRowsFor(spec, Direction::kForward)) {}

  void Run(const float* x, const float* dy, float* dw) override {
    const int64_t taps = spec_.window.taps(), stride = OddLines(spec_.groups), size = taps * stride;
    const int64_t rows = spec_.batch * stencil_.rows();
    const int64_t tasks = TaskCount(device_.pool(), rows, stencil_.row_cost());
    float* partials = ScratchArrays(device_, tasks * size)[0];
    device_.pool().Run(tasks, [&](int64_t task, int thread) {
      float* partial = partials + task * size;
      std::fill_n(partial, size, 0.0f);
      const Range own = PartOf(rows, task, tasks);
      if (!sliding_) {
        return stencil_.ForEachRun(own, thread, x, dy, [&](const PixelRun& run) {
          AddDepthwiseGradient(run, x, dy, partial, stride);
        });
      }
      for (int64_t row = own.begin; row < own.end; ++row) {
        SlideFilterGradient(sliding_->Row(row, x, dy), dy + row * sliding_->row_size(), partial,
                            stride);
      }
    });
    SumRows(partials, tasks, size, size, {}, partials);
    Transpose({taps, spec_.groups, partials, stride, {dw, true}, taps});
  }

 private:
  CpuDevice& device_;
  ConvolutionSpec spec_;
  Stencil stencil_;
  std::optional<SlidingRows> sliding_;
};

}  // namespace

std::unique_ptr<DataProduct> MakeDepthwiseProduct(CpuDevice& device, const ConvolutionSpec& spec,
                                                  Direction direction) {
  return std::make_unique<DepthwiseProduct>(device, spec, direction);
}

std::unique_ptr<FilterProduct> MakeDepthwiseFilterProduct(CpuDevice& device,
                                                          const ConvolutionSpec& spec) {
  return std::make_unique<DepthwiseFilterProduct>(device, spec);
}

}  // namespace crema::cpu
