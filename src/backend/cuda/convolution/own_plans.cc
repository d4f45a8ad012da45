#include "backend/cuda/convolution/own_plans.h"

#include "backend/cuda/kernels/epilogue.h"

namespace crema::cuda {
namespace {

class MatrixPlan final : public ConvolutionPlan {
 public:
  MatrixPlan(Device& device, const ConvolutionProblem& problem)
      : device_(device), problem_(problem) {}

  std::string name() const override { return "cuBLAS"; }
  size_t workspace_bytes() const override { return 0; }

  void Run(const ConvolutionOperands& operands, void* /*workspace*/) const override {
    const ConvolutionSpec& s = problem_.spec;
    const int64_t rows = s.batch * s.window.outputs(), in = s.in_channels, out = s.out_channels;
    const auto into = [&](const void* data) {
      return Destination{const_cast<void*>(data), problem_.accumulate};
    };
    const auto [x, filter, y, bias, residual] = operands;
    const DType dtype = s.format.dtype;
    switch (problem_.product) {
      case ConvolutionProduct::kForward:
        return device_.Multiply({rows, out, in, {x, in}, {filter, in, true}, into(y), out, dtype});
      case ConvolutionProduct::kData:
        return device_.Multiply({rows, in, out, {y, out}, {filter, in}, into(x), in, dtype});
      case ConvolutionProduct::kFilter:
        return device_.Multiply({out, in, rows, {y, out, true}, {x, in}, into(filter), in, dtype});
    }
  }

 private:
  Device& device_;
  ConvolutionProblem problem_;
};

class UnfusedPlan final : public ConvolutionPlan {
 public:
  UnfusedPlan(CudaDevice& device, const ConvolutionSpec& spec, const ConvolutionPlan& bare)
      : device_(device), spec_(spec), bare_(bare) {}

  std::string name() const override { return bare_.name(); }
  size_t workspace_bytes() const override { return bare_.workspace_bytes(); }

  void Run(const ConvolutionOperands& operands, void* workspace) const override {
    bare_.Run({operands.x, operands.filter, operands.y}, workspace);
    ApplyEpilogue(device_, spec_.output(), spec_.format.dtype, operands.bias, operands.residual,
                  spec_.relu_slope.value_or(1), const_cast<void*>(operands.y));
  }

 private:
  CudaDevice& device_;
  ConvolutionSpec spec_;
  const ConvolutionPlan& bare_;
};

}  // namespace

std::unique_ptr<ConvolutionPlan> MakeMatrixPlan(Device& device, const ConvolutionProblem& problem) {
  const auto is_pointwise = [](const WindowAxis& a) { return a == WindowAxis{a.input, a.input}; };
  const auto& [depth, height, width] = problem.spec.window;
  const bool is_product = is_pointwise(depth) && is_pointwise(height) && is_pointwise(width) &&
                          problem.spec.groups == 1 && !problem.has_epilogue();
  return is_product ? std::make_unique<MatrixPlan>(device, problem) : nullptr;
}

std::unique_ptr<ConvolutionPlan> MakeUnfusedPlan(CudaDevice& device,
                                                 const ConvolutionProblem& problem,
                                                 const ConvolutionPlan& bare) {
  return std::make_unique<UnfusedPlan>(device, problem.spec, bare);
}

}  // namespace crema::cuda
