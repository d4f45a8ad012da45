// Convolution through cuDNN, in channels-last.
#include <algorithm>
#include <array>
#include <climits>

#include "backend/cuda/convolution/packing.h"
#include "backend/cuda/convolution/plan_chooser.h"
#include "backend/cuda/kernels/epilogue.h"
#include "backend/cuda/operations.h"

namespace crema::cuda {
namespace {

// Three regions of the device's scratch memory.
std::array<void*, 3> Carve(Device& device, std::array<size_t, 3> bytes) {
  for (size_t& size : bytes) size = RoundUp(static_cast<int64_t>(size), 256);
  auto* first = static_cast<std::byte*>(device.Scratch(bytes[0] + bytes[1] + bytes[2]));
  return {first, first + bytes[0], first + bytes[0] + bytes[1]};
}

// On an H100, cuDNN 9.19 gave a wrong 16-bit filter gradient for a grouped 3-D convolution with
// uneven pads as wide as its kernel. Which of those matter is not known, so either is refused.
bool IsTrusted(const ConvolutionSpec& spec) {
  const auto has_wide_pad = [](const WindowAxis& a) {
    return std::max(a.pad, a.pad_end) >= a.span();
  };
  const auto& [depth, height, width] = spec.window;
  return spec.groups == 1 || !spec.filter_gradient || SizeOf(spec.format.dtype) > 2 ||
         (depth == WindowAxis{} && !has_wide_pad(height) && !has_wide_pad(width));
}

class CudnnConvolution final : public ConvolutionOp {
 public:
  CudnnConvolution(CudaDevice& device, const ConvolutionSpec& spec)
      : device_(device),
        spec_(spec),
        direct_(Unfolding::None(spec)),
        unfolding_(Unfolding::For(spec, device.options().precision)) {}

  // False if there is no plan for one of the products.
  bool ChoosePlans() {
    const auto choose = [&](const ConvolutionProblem& problem, const ConvolutionPlan*& plan) {
      plan = device_.plans().Choose(problem);
      return plan != nullptr;
    };
    return choose(ForwardProblem(), forward_) &&
           (!spec_.filter_gradient || choose(FilterProblem(), filter_)) &&
           (!spec_.data_gradient ||
            (choose(DataProblem(false), data_[0]) && choose(DataProblem(true), data_[1])));
  }

  std::string name() const override {
    return Text(forward_->name(), unfolding_.unfolds() ? " unfolded" : "",
                forward_->fuses_epilogue() ? " fused" : "");
  }

  // The scale goes into the filter, and the plan does the parts that the spec names.
  void Forward(const void* x, const Filter& filter, Stages /*prologue*/, Stages epilogue,
               void* y) override {
    PointwiseStage first = epilogue.empty() ? PointwiseStage{} : epilogue[0];
    const void* packed =
        PackedFilter(device_, unfolding_, filter, std::exchange(first.scale, nullptr));
    // Sums that y is yet to be added to are left in scratch memory.
    ConvolutionOperands operands{x, packed, first.addend == y ? nullptr : y};
    if (ForwardProblem().has_epilogue()) {
      const bool fuses = forward_->fuses_epilogue();
      operands.bias = first.bias && fuses ? BiasForCudnn(first.bias, filter) : first.bias;
      operands.residual = first.addend;
      first = {.activation = first.function()};
    }
    const void* sums = Solve(ForwardProblem(), *forward_, unfolding_, operands);
    const PointwiseOperands sweep{spec_.format.dtype, spec_.output(), sums, y, 0};
    ApplyStages(device_, {&first, 1}, sweep);
    if (!epilogue.empty()) ApplyStages(device_, epilogue.subspan(1), sweep.Result());
  }

  void BackwardData(const void* dy, const Filter& filter, Stages epilogue,
                    Destination dx) override {
    Solve(DataProblem(dx.accumulate), *data_[dx.accumulate], direct_,
          {dx.data, PackedFilter(device_, direct_, filter, nullptr), dy});
    ApplyStages(device_, epilogue,
                PointwiseOperands::InPlace(spec_.format.dtype, spec_.input(), dx.data));
  }

  // No engine gives a float32 gradient for 16-bit values, so it is widened as it is added.
  void BackwardFilter(const void* x, const void* dy, void* dw) override {
    AddPackedGradient(device_, unfolding_,
                      Solve(FilterProblem(), *filter_, unfolding_, {x, nullptr, dy}), dw);
  }

  void BackwardBias(const void* dy, void* db) override {
    AddColumnSums(device_, spec_.format.dtype, spec_.batch * spec_.window.outputs(),
                  spec_.out_channels, dy, db);
  }

 private:
  ConvolutionProblem ForwardProblem() const {
    return {unfolding_.unfolded, ConvolutionProduct::kForward};
  }
  ConvolutionProblem DataProblem(bool accumulate) const {
    return ConvolutionProblem::Bare(spec_, ConvolutionProduct::kData, accumulate);
  }
  ConvolutionProblem FilterProblem() const {
    return ConvolutionProblem::Bare(unfolding_.unfolded, ConvolutionProduct::kFilter);
  }

  // A bias may begin anywhere in a buffer, as a folded one does. Its copy is aligned.
  const void* BiasForCudnn(const void* bias, const Filter& filter) {
    const DType dtype = spec_.format.dtype;
    if (dtype == RealOf(dtype) && IsAligned(bias)) return bias;
    return filter.cache.Get(
        device_, "bias", spec_.out_channels * SizeOf(dtype), filter.version,
        [&](void* copy) { Narrow(device_, spec_.out_channels, dtype, bias, copy); });
  }

  // Runs one product, and returns its result. If that operand is null, it is left in scratch
  // memory.
  const void* Solve(const ConvolutionProblem& problem, const ConvolutionPlan& plan,
                    const Unfolding& unfolding, ConvolutionOperands operands) {
    const void*& result = operands.result(problem.product);
    const auto [input, spare, workspace] = Carve(
        device_,
        {unfolding.input_bytes(), result ? 0 : problem.result_bytes(), plan.workspace_bytes()});
    operands.x = UnfoldedInput(device_, unfolding, operands.x, input);
    if (!result) result = spare;
    device_.MakeCurrent();
    plan.Run(operands, workspace);
    return result;
  }

  CudaDevice& device_;
  ConvolutionSpec spec_;
  Unfolding direct_, unfolding_;
  const ConvolutionPlan *forward_ = nullptr, *filter_ = nullptr;
  std::array<const ConvolutionPlan*, 2> data_{};
};

}  // namespace

std::unique_ptr<ConvolutionOp> MakeConvolution(CudaDevice& device, const ConvolutionSpec& spec) {
  if (spec.format.layout != Layout::kChannelsLast || spec.out_channels * spec.fan_in() > INT_MAX ||
      !IsTrusted(spec)) {
    return nullptr;
  }
  auto op = std::make_unique<CudnnConvolution>(device, spec);
  return op->ChoosePlans() ? std::move(op) : nullptr;
}

}  // namespace crema::cuda
