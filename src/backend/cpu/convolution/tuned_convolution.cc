#include "backend/cpu/convolution/tuned_convolution.h"

#include <algorithm>

#include "backend/cpu/convolution/depthwise.h"
#include "backend/cpu/convolution/implicit_gemm.h"
#include "backend/cpu/matrix/copy_kernels.h"
#include "backend/cpu/partition.h"

namespace crema::cpu {
namespace {

class TunedConvolution final : public ConvolutionOp {
 public:
  TunedConvolution(CpuDevice& device, const ConvolutionSpec& spec) : device_(device), spec_(spec) {
    const auto make = IsDepthwise(spec) ? MakeDepthwisePass : MakeGemmPass;
    forward_ = make(device, spec, Direction::kForward);
    if (spec.data_gradient) backward_ = make(device, spec, Direction::kBackward);
    if (spec.filter_gradient) {
      filter_ = (IsDepthwise(spec) ? MakeDepthwiseFilterPass : MakeGemmFilterPass)(device, spec);
    }
  }

  std::string name() const override { return IsDepthwise(spec_) ? "depthwise" : "gemm"; }

  void Forward(const void* x, const Filter& filter, const void* bias, const void* residual,
               void* y) override {
    const Epilogue epilogue{static_cast<const float*>(filter.scale),
                            static_cast<const float*>(bias), static_cast<const float*>(residual),
                            spec_.relu_slope.value_or(1)};
    forward_->Run(static_cast<const float*>(x), filter, epilogue, static_cast<float*>(y));
  }

  void BackwardData(const void* dy, const Filter& filter, Destination dx) override {
    auto* target = static_cast<float*>(dx.data);
    backward_->Run(static_cast<const float*>(dy), filter,
                   {.addend = dx.accumulate ? target : nullptr}, target);
  }

  void BackwardFilter(const void* x, const void* dy, void* dw) override {
    filter_->Run(static_cast<const float*>(x), static_cast<const float*>(dy),
                 static_cast<float*>(dw));
  }

  void BackwardBias(const void* dy, void* db) override {
    constexpr int64_t kBandRows = 32;  // They stay in the cache from one vector to the next.
    const int64_t rows = spec_.batch * spec_.window.outputs(), channels = spec_.out_channels;
    const int64_t tasks = TaskCount(device_.pool(), rows, channels);
    const int64_t stride = RoundUp(channels, kFloatsPerLine);
    float* partials = ScratchArrays(device_, tasks * stride)[0];
    device_.pool().Run(tasks, [&](int64_t task, int) {
      float* sums = partials + task * stride;
      std::fill_n(sums, channels, 0.0f);
      ForEachBlock(PartOf(rows, task, tasks), kBandRows, 1, [&](Range band) {
        SumRows(static_cast<const float*>(dy) + band.begin * channels, band.size(), channels,
                channels, {.addend = sums}, sums);
      });
    });
    auto* total = static_cast<float*>(db);
    SumRows(partials, tasks, channels, stride, {.addend = total}, total);
  }

 private:
  CpuDevice& device_;
  ConvolutionSpec spec_;
  std::unique_ptr<DataPass> forward_, backward_;
  std::unique_ptr<FilterPass> filter_;
};

}  // namespace

std::unique_ptr<ConvolutionOp> MakeConvolution(CpuDevice& device, const ConvolutionSpec& spec) {
  return std::make_unique<TunedConvolution>(device, spec);
}

}  // namespace crema::cpu
