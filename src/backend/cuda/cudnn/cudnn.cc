#include "backend/cuda/cudnn/cudnn.h"

#include "backend/cuda/cudnn/engines.h"
#include "backend/cuda/status.h"

namespace crema::cuda {
namespace {

using TensorDescriptor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

TensorDescriptor ChannelsLast(DType dtype, int64_t batch, int64_t channels, int64_t positions) {
  cudnnTensorDescriptor_t created = nullptr;
  Check(cudnnCreateTensorDescriptor(&created), "describe a tensor");
  TensorDescriptor tensor(created);
  Check(cudnnSetTensor4dDescriptor(created, CUDNN_TENSOR_NHWC, CudnnTypeOf(dtype), batch, channels,
                                   positions, 1),
        "describe a tensor");
  return tensor;
}

struct BatchNormTensors {
  explicit BatchNormTensors(const NormalizationSpec& spec)
      : values(ChannelsLast(spec.dtype, spec.maps.batch, spec.maps.channels, spec.maps.positions)),
        channels(ChannelsLast(RealOf(spec.dtype), 1, spec.maps.channels, 1)) {}
  TensorDescriptor values, channels;
};

// BatchNorm uses cuDNN's legacy API, because the graph API compiles its kernels at run time, and
// refuses 16-bit values unless the channels are a multiple of 8.
class Library final : public Cudnn {
 public:
  explicit Library(PlanTarget target) : handle_(target.handle), target_(std::move(target)) {}

  std::string DescribeGpu() const override {
    constexpr int64_t kLongestText = 1 << 16;
    const Descriptor description = target_.description
                                       ? *target_.description
                                       : Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                                             .Set(CUDNN_ATTR_DEVICEPROP_HANDLE, target_.handle)
                                             .Finalize();
    std::vector<char> text =
        description.Get<char>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, kLongestText);
    return {text.begin(), std::ranges::find(text, '\0')};
  }

  void UseStream(cudaStream_t stream) override {
    Check(cudnnSetStream(handle_.get(), stream), "use a stream");
  }

  std::vector<std::unique_ptr<ConvolutionPlan>> Plans(const ConvolutionProblem& problem,
                                                      const DeviceOptions& options,
                                                      size_t limit) override {
    return BuildPlans(target_, problem, options, limit);
  }

  // With an averaging factor of 1, the "running" statistics are this batch's.
  void BatchNormForward(const NormalizationSpec& spec, const BatchNormArrays& a, const void* x,
                        void* y) override {
    RequireAligned({x, y});
    const BatchNormTensors t(spec);
    VisitReal(spec.dtype, [&]<class T>() {
      const T one = 1, zero = 0;
      Check(cudnnBatchNormalizationForwardTraining(
                handle_.get(), CUDNN_BATCHNORM_SPATIAL, &one, &zero, t.values.get(), x,
                t.values.get(), y, t.channels.get(), a.scale, a.bias, 1, a.mean_copy,
                a.unbiased_variance, spec.eps, a.mean, a.inverse_deviation),
            "run BatchNorm");
    });
  }

  void BatchNormBackward(const NormalizationSpec& spec, const BatchNormArrays& a, const void* x,
                         const void* dy, Destination dx) override {
    RequireAligned({x, dy, dx.data});
    const BatchNormTensors t(spec);
    VisitReal(spec.dtype, [&]<class T>() {
      const T one = 1, zero = 0;
      Check(cudnnBatchNormalizationBackward(handle_.get(), CUDNN_BATCHNORM_SPATIAL, &one,
                                            dx.accumulate ? &one : &zero, &one, &zero,
                                            t.values.get(), x, t.values.get(), dy, t.values.get(),
                                            dx.data, t.channels.get(), a.scale, a.dscale, a.dbias,
                                            spec.eps, a.mean, a.inverse_deviation),
            "run BatchNorm backward");
    });
  }

 private:
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  PlanTarget target_;
};

}  // namespace

std::string Cudnn::Version() {
  const size_t version = cudnnGetVersion();
  return Text(version / 10000, '.', version / 100 % 100, '.', version % 100);
}

std::unique_ptr<Cudnn> Cudnn::Create() {
  cudnnHandle_t handle = nullptr;
  Check(cudnnCreate(&handle), "start");
  return std::make_unique<Library>(PlanTarget{handle});
}

std::unique_ptr<Cudnn> Cudnn::ForDescribedGpu(const std::string& json) {
  const std::vector<char> text(json.c_str(), json.c_str() + json.size() + 1);
  const Descriptor description = Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                                     .Set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, text)
                                     .Finalize();
  return std::make_unique<Library>(PlanTarget{nullptr, description});
}

}  // namespace crema::cuda
