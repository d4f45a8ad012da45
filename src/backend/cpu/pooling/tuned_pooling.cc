#include "backend/cpu/pooling/tuned_pooling.h"

#include <limits>
#include <optional>

#include "backend/cpu/matrix/column_sums.h"
#include "backend/cpu/pooling/pooling_kernels.h"
#include "backend/cpu/window/stencil.h"

namespace crema::cpu {
namespace {

bool KeepsWinners(const PoolingSpec& spec) {
  return spec.method == PoolMethod::kMax && spec.backward;
}

bool IsGlobal(const Window& window) {
  const auto spans = [](const WindowAxis& axis) {
    return axis.output == 1 && axis.kernel == axis.input && axis.pad == 0 && axis.dilation == 1;
  };
  return spans(window.depth) && spans(window.height) && spans(window.width);
}

class TunedPooling final : public PoolingOp {
 public:
  TunedPooling(CpuDevice& device, const PoolingSpec& spec)
      : device_(device),
        spec_(spec),
        forward_(spec.window, Direction::kForward, spec.input(), spec.output(),
                 device.pool().size()) {
    if (spec.backward) {
      backward_.emplace(spec.window, Direction::kBackward, spec.input(), spec.output(),
                        device.pool().size());
    }
    if (KeepsWinners(spec)) {
      const int64_t count = spec.output().extent();
      winners_ = Buffer(device, (count + kFloatsPerLine) * sizeof(Winner));
      device.Zero(winners_.data(), winners_.bytes());
    }
  }

  std::string name() const override { return spec_.method == PoolMethod::kMax ? "max" : "average"; }

  void Forward(const void* x, void* y) override {
    const auto* source = static_cast<const float*>(x);
    auto* target = static_cast<float*>(y);
    // A global average has only one output pixel for each image, so the threads divide the inputs.
    if (spec_.method == PoolMethod::kAverage && IsGlobal(spec_.window)) {
      SumColumns(device_, {spec_.batch,
                           spec_.window.inputs(),
                           spec_.channels,
                           source,
                           spec_.input().stride(),
                           {target, false},
                           spec_.output().stride()});
      for (int64_t image = 0; image < spec_.batch; ++image) DivideRow(image, target, target);
      return;
    }
    ForEachRow(forward_, [&](Range row, int thread) {
      forward_.ForEachRun(row, thread, source, target, [&](const PixelRun& run) {
        if (spec_.method == PoolMethod::kMax) {
          PoolMaxima(run, source, target, winners_.as<Winner>());
        } else {
          PoolSums(run, source, {target, false});
        }
      });
      if (spec_.method == PoolMethod::kAverage) DivideRow(row.begin, target, target);
    });
  }

  void Backward(const void* dy, Destination dx) override {
    const auto* source = static_cast<const float*>(dy);
    if (spec_.method == PoolMethod::kAverage) {
      float* shares = ScratchArrays(device_, spec_.output().extent())[0];
      ForEachRow(forward_, [&](Range row, int) { DivideRow(row.begin, source, shares); });
      source = shares;
    }
    ForEachRow(*backward_, [&](Range row, int thread) {
      backward_->ForEachRun(row, thread, source, dx.as<float>().data, [&](const PixelRun& run) {
        if (spec_.method == PoolMethod::kMax) {
          UnpoolMaxima(run, source, winners_.as<Winner>(), dx.as<float>());
        } else {
          PoolSums(run, source, dx.as<float>());
        }
      });
    });
  }

 private:
  template <class Body>
  void ForEachRow(const Stencil& stencil, const Body& body) {
    ParallelFor(device_.pool(), spec_.batch * stencil.rows(), stencil.row_cost(),
                [&](Range rows, int thread) {
                  for (int64_t row = rows.begin; row < rows.end; ++row) {
                    body(Range{row, row + 1}, thread);
                  }
                });
  }

  // Divides each pixel in one row of outputs by the size of its window.
  void DivideRow(int64_t row, const float* from, float* to) const {
    const auto& [depth, height, width] = spec_.window;
    const int taps = AveragedTaps(depth, static_cast<int>(row / height.output % depth.output)) *
                     AveragedTaps(height, static_cast<int>(row % height.output));
    for (int x = 0; x < width.output; ++x) {
      const float share = 1.0f / static_cast<float>(taps * AveragedTaps(width, x));
      const int64_t first = (row * width.output + x) * spec_.output().stride();
      for (int64_t i = first; i < first + spec_.channels; ++i) to[i] = from[i] * share;
    }
  }

  CpuDevice& device_;
  PoolingSpec spec_;
  Stencil forward_;
  std::optional<Stencil> backward_;
  Buffer winners_;
};

}  // namespace

std::unique_ptr<PoolingOp> MakePooling(CpuDevice& device, const PoolingSpec& spec) {
  if (KeepsWinners(spec) && spec.window.taps() > std::numeric_limits<Winner>::max()) return nullptr;
  return std::make_unique<TunedPooling>(device, spec);
}

}  // namespace crema::cpu
