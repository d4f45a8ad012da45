#include "backend/cuda/cudnn/convolution_graph.h"

#include <array>

#include "backend/cuda/status.h"

namespace crema::cuda {
namespace {

// Ids from kFirstVirtual on are virtual tensors, which link fused operations and are never stored.
enum TensorId : int64_t { kX = 1, kFilter, kY, kBias, kResidual, kFirstVirtual };

struct ProductNames {
  cudnnBackendDescriptorType_t type;
  Descriptor::Attribute settings, x, filter, y, alpha, beta;
};

// In the order of ConvolutionProduct.
constexpr std::array<ProductNames, 3> kProducts = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

// Returns an equivalent axis that more of cuDNN's engines accept: a kernel of 1 gets no dilation,
// and the padding becomes symmetric if that gives the same output size.
WindowAxis Simplified(WindowAxis axis) {
  if (axis.kernel == 1) axis.dilation = 1;
  const int64_t slack = axis.input + int64_t{2} * axis.pad - axis.span();
  if (slack >= 0 && slack / axis.stride + 1 == axis.output) axis.pad_end = axis.pad;
  return axis;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const ConvolutionProblem& problem)
      : problem_(problem),
        spec_(problem.spec),
        real_(RealOf(spec_.format.dtype)),
        stages_left_(spec_.residual + spec_.bias + spec_.relu_slope.has_value()) {
    // cuDNN takes two or three spatial axes, so a 1-D convolution is described as a 2-D one.
    if (spec_.window.depth != WindowAxis{}) axes_.push_back(spec_.window.depth);
    axes_.push_back(spec_.window.height);
    axes_.push_back(spec_.window.width);
    for (WindowAxis& axis : axes_) axis = Simplified(axis);
  }

  // The order is that of cuDNN's precompiled pattern: convolution, add, bias, ReLU.
  std::vector<Descriptor> Operations() && {
    AddConvolution();
    if (spec_.residual) AddPointwise(CUDNN_POINTWISE_ADD, Output(kResidual));
    if (spec_.bias) {
      AddPointwise(CUDNN_POINTWISE_ADD,
                   Tensor(kBias, 1, spec_.out_channels, std::vector<int64_t>(axes_.size(), 1)));
    }
    if (spec_.relu_slope) AddPointwise(CUDNN_POINTWISE_RELU_FWD, {});
    return std::move(operations_);
  }

 private:
  std::vector<int64_t> Sizes(int WindowAxis::*field) const {
    std::vector<int64_t> sizes;
    sizes.reserve(axes_.size());
    for (const WindowAxis& axis : axes_) sizes.push_back(axis.*field);
    return sizes;
  }

  Descriptor Tensor(int64_t id, int64_t count, int64_t channels, std::vector<int64_t> sizes) const {
    sizes.insert(sizes.begin(), {count, channels});
    std::vector<int64_t> strides(sizes.size(), 1);
    int64_t stride = channels;
    for (size_t axis = sizes.size() - 1; axis > 1; stride *= sizes[axis--]) strides[axis] = stride;
    strides[0] = stride;
    const bool is_virtual = id >= kFirstVirtual;
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
        .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CudnnTypeOf(is_virtual ? real_ : spec_.format.dtype))
        .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
        .Set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64_t{kAlignment})
        .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, is_virtual)
        .Finalize();
  }

  Descriptor Output(int64_t id) const {
    return Tensor(id, spec_.batch, spec_.out_channels, Sizes(&WindowAxis::output));
  }

  // Describes the next operation's output, which is y for the last one and virtual before that.
  const Descriptor& NextOutput() {
    const int left = stages_left_--;
    return *(last_output_ = Output(left == 0 ? kY : kFirstVirtual + left));
  }

  void AddConvolution() {
    const Descriptor settings =
        Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CudnnTypeOf(real_))
            .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
            .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, static_cast<int64_t>(axes_.size()))
            .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, Sizes(&WindowAxis::dilation))
            .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, Sizes(&WindowAxis::stride))
            .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, Sizes(&WindowAxis::pad))
            .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, Sizes(&WindowAxis::pad_end))
            .Finalize();
    const ProductNames& names = kProducts[static_cast<int>(problem_.product)];
    Descriptor operation(names.type);
    operation.Set(names.settings, settings)
        .Set(names.x, Tensor(kX, spec_.batch, spec_.in_channels, Sizes(&WindowAxis::input)))
        .Set(names.filter, Tensor(kFilter, spec_.out_channels, spec_.in_channels / spec_.groups,
                                  Sizes(&WindowAxis::kernel)))
        .Set(names.y, NextOutput());
    VisitReal(real_, [&]<class T>() {
      operation.Set(names.alpha, T(1)).Set(names.beta, T(problem_.accumulate));
    });
    operations_.push_back(operation.Finalize());
  }

  void AddPointwise(cudnnPointwiseMode_t mode, const std::optional<Descriptor>& second) {
    Descriptor settings(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    settings.Set(CUDNN_ATTR_POINTWISE_MODE, mode)
        .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, CudnnTypeOf(real_));
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings.Finalize())
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, *last_output_);
    if (second) operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *second);
    operations_.push_back(
        operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, NextOutput()).Finalize());
  }

  const ConvolutionProblem& problem_;
  const ConvolutionSpec& spec_;
  DType real_;
  int stages_left_;
  std::vector<WindowAxis> axes_;
  std::optional<Descriptor> last_output_;
  std::vector<Descriptor> operations_;
};

}  // namespace

std::optional<Descriptor> ConvolutionGraph(const ConvolutionProblem& problem,
                                           cudnnHandle_t handle) {
  // No precompiled engine has a leaky slope, so that is left to crema's own epilogue.
  if (problem.spec.relu_slope.value_or(0) != 0) return {};
  try {
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    if (handle) graph.Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle);
    return graph.Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, GraphBuilder(problem).Operations()).Finalize();
  } catch (const Error&) {
    return {};
  }
}

Descriptor BindOperands(const ConvolutionOperands& operands, const void* workspace) {
  RequireAligned(
      {operands.x, operands.filter, operands.y, operands.bias, operands.residual, workspace});
  std::vector<int64_t> ids;
  std::vector<const void*> addresses;
  for (const auto& [id, address] : {std::pair{kX, operands.x},
                                    {kFilter, operands.filter},
                                    {kY, operands.y},
                                    {kBias, operands.bias},
                                    {kResidual, operands.residual}}) {
    if (!address) continue;
    ids.push_back(id);
    addresses.push_back(address);
  }
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .Set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses)
      .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
      .Finalize();
}

}  // namespace crema::cuda
