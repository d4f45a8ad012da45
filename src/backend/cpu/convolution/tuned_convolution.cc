#include "backend/cpu/convolution/tuned_convolution.h"

#include "backend/cpu/convolution/depthwise.h"
#include "backend/cpu/convolution/implicit_gemm.h"
#include "backend/cpu/matrix/column_sums.h"
#include "backend/cpu/pointwise/stages.h"

namespace crema::cpu {
namespace {

std::unique_ptr<DataProduct> MakeProduct(CpuDevice& device, const ConvolutionSpec& spec,
                                         Direction direction, const Method& method) {
  if (method.kind == Method::Kind::kGemm) return MakeGemmProduct(device, spec, direction);
  if (method.kind == Method::Kind::kDepthwise) return MakeDepthwiseProduct(device, spec, direction);
  return MakeWinogradProduct(device, spec, direction, method.plan);
}

std::unique_ptr<FilterProduct> MakeFilterProduct(CpuDevice& device, const ConvolutionSpec& spec,
                                                 const Method& method) {
  if (method.kind == Method::Kind::kGemm) return MakeGemmFilterProduct(device, spec);
  if (method.kind == Method::Kind::kDepthwise) return MakeDepthwiseFilterProduct(device, spec);
  return MakeWinogradFilterProduct(device, spec, method.plan);
}

class TunedConvolution final : public ConvolutionOp {
 public:
  TunedConvolution(CpuDevice& device, const ConvolutionSpec& spec, const Methods& methods)
      : device_(device), spec_(spec), methods_(methods) {
    forward_ = MakeProduct(device, spec, Direction::kForward, methods.forward);
    if (spec.data_gradient) {
      backward_ = MakeProduct(device, spec, Direction::kBackward, methods.data_gradient);
    }
    if (spec.filter_gradient) filter_ = MakeFilterProduct(device, spec, methods.filter_gradient);
  }

  // Returns one name if all the products use the same method, and otherwise all three names.
  std::string name() const override {
    const std::string forward = methods_.forward.name();
    const std::string data = backward_ ? methods_.data_gradient.name() : forward;
    const std::string filter = filter_ ? methods_.filter_gradient.name() : forward;
    return data == forward && filter == forward ? forward : forward + "/" + data + "/" + filter;
  }

  bool applies_prologue() const override { return forward_->applies_prologue(); }

  void Forward(const void* x, const Filter& filter, Stages prologue, Stages epilogue,
               void* y) override {
    auto* target = static_cast<float*>(y);
    const Tail tail(epilogue, spec_.output(), target);
    forward_->Run(static_cast<const float*>(x), prologue, filter, tail.epilogue(), target);
  }

  void BackwardData(const void* dy, const Filter& filter, Stages epilogue,
                    Destination dx) override {
    auto* target = static_cast<float*>(dx.data);
    const Tail tail(epilogue, spec_.input(), target);
    backward_->Run(static_cast<const float*>(dy), {}, filter,
                   dx.accumulate ? Epilogue{.addend = target} : tail.epilogue(), target);
  }

  void BackwardFilter(const void* x, const void* dy, void* dw) override {
    filter_->Run(static_cast<const float*>(x), static_cast<const float*>(dy),
                 static_cast<float*>(dw));
  }

  void BackwardBias(const void* dy, void* db) override {
    SumColumns(device_, {1,
                         spec_.output().pixels(),
                         spec_.out_channels,
                         static_cast<const float*>(dy),
                         spec_.output().stride(),
                         {static_cast<float*>(db), true}});
  }

 private:
  CpuDevice& device_;
  ConvolutionSpec spec_;
  Methods methods_;
  std::unique_ptr<DataProduct> forward_, backward_;
  std::unique_ptr<FilterProduct> filter_;
};

}  // namespace

std::unique_ptr<ConvolutionOp> MakeConvolution(CpuDevice& device, const ConvolutionSpec& spec,
                                               const Methods& methods) {
  return std::make_unique<TunedConvolution>(device, spec, methods);
}

}  // namespace crema::cpu
