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

// Splits the device's scratch memory into three regions that have at least the given sizes.
std::array<void*, 3> Carve(Device& device, std::array<size_t, 3> bytes) {
  for (size_t& size : bytes) size = RoundUp(static_cast<int64_t>(size), 256);
  auto* first = static_cast<std::byte*>(device.Scratch(bytes[0] + bytes[1] + bytes[2]));
  return {first, first + bytes[0], first + bytes[0] + bytes[1]};
}

// On an H100, cuDNN 9.19 gave a wrong 16-bit filter gradient for a grouped 3-D convolution with
// asymmetric padding as wide as its kernel. The exact trigger is not known, so cuDNN gets no
// grouped 16-bit filter gradient that is either 3-D or padded that widely.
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

  // Returns false if the forward product, or a gradient that is needed, has no plan.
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

  // The first stage's scale is folded into the filter. The plan applies whichever of the bias, the
  // residual and the rectifier the spec names, and the rest of the epilogue runs afterwards.
  void Forward(const void* x, const Filter& filter, Stages /*prologue*/, Stages epilogue,
               void* y) override {
    PointwiseStage first = epilogue.empty() ? PointwiseStage{} : epilogue[0];
    const void* packed =
        PackedFilter(device_, unfolding_, filter, std::exchange(first.scale, nullptr));
    // If y is also the addend, it must not be overwritten yet, so the result goes to scratch
    // memory.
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

  // No engine gives a float32 gradient for 16-bit values, so the gradient is converted to float32
  // as it is added to dw.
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

  // cuDNN needs a bias that is aligned and of the activations' type, so any other bias is copied. A
  // folded bias, for example, may begin anywhere in a buffer.
  const void* BiasForCudnn(const void* bias, const Filter& filter) {
    const DType dtype = spec_.format.dtype;
    if (dtype == RealOf(dtype) && IsAligned(bias)) return bias;
    return filter.cache.Get(
        device_, "bias", spec_.out_channels * SizeOf(dtype), filter.version,
        [&](void* copy) { Narrow(device_, spec_.out_channels, dtype, bias, copy); });
  }

  // Runs one product, and returns the address of its result. If the operand for the result is null,
  // the result goes to scratch memory.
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
  // The data gradient's plans: the first assigns, and the second accumulates.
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
