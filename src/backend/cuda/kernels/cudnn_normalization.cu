// BatchNorm with `engine: CUDNN`. cuDNN normalises and scales. The kernels here update the running
// sums and apply the residual and the rectifier, so the layer's blobs hold the same values as with
// any other engine.
#include <climits>

#include "backend/channel_moments.h"
#include "backend/cuda/cudnn/cudnn.h"
#include "backend/cuda/kernels/epilogue.h"
#include "backend/cuda/kernels/launch.cuh"
#include "backend/cuda/operations.h"
#include "core/math.h"

namespace crema::cuda {
namespace {

// The per-channel arrays for cuDNN. The scale and the bias are copied here, since cuDNN accepts no
// null ones.
template <class R>
struct Arrays {
  static constexpr int kCount = 8;
  R *scale, *bias, *mean, *inverse_deviation, *unbiased_variance, *mean_copy, *dscale, *dbias;

  BatchNormArrays Untyped() const {
    return {scale, bias, mean, inverse_deviation, unbiased_variance, mean_copy, dscale, dbias};
  }
};

template <class R>
struct LoadWeights {
  ChannelWeights<R> weights;
  Arrays<R> arrays;

  __device__ void operator()(int64_t c) const {
    arrays.scale[c] = weights.scale(c);
    arrays.bias[c] = weights.bias(c);
    arrays.unbiased_variance[c] = arrays.mean_copy[c] = 0;
  }
};

template <class R>
struct ObserveBatch {
  ChannelWeights<R> weights;
  Arrays<R> arrays;
  int64_t count;

  __device__ void operator()(int64_t c) const {
    weights.Observe(c, arrays.mean[c], arrays.unbiased_variance[c] * R(count - 1) / R(count),
                    count);
  }
};

template <class R>
struct AddWeightGradients {
  Arrays<R> arrays;
  R *dscale, *dbias;

  __device__ void operator()(int64_t c) const {
    if (dscale) dscale[c] += arrays.dscale[c];
    if (dbias) dbias[c] += arrays.dbias[c];
  }
};

template <class T>
struct UndoEpilogue {
  const T *dy, *y;
  float slope;
  T* gradient;
  Sink<T> dresidual;

  __device__ void operator()(int64_t i) const {
    const Real<T> g = y ? RectifyGradient<Real<T>>(dy[i], y[i], slope) : Real<T>(dy[i]);
    gradient[i] = T(g);
    if (dresidual.data) dresidual.Put(i, g);
  }
};

template <class T>
class CudnnNormalization final : public NormalizationOp {
 public:
  CudnnNormalization(CudaDevice& device, const NormalizationSpec& spec)
      : device_(device), spec_(spec), channels_(spec.maps.channels) {
    const int64_t stride = RoundUp(channels_, 4);  // Aligns each array to 16 bytes.
    memory_ = Buffer(device, Arrays<R>::kCount * stride * sizeof(R));
    const auto at = [&](int i) { return memory_.as<R>() + i * stride; };
    arrays_ = {at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
  }

  std::string name() const override { return "cuDNN"; }

  void Forward(const void* x, const NormalizationWeights& weights, const void* residual,
               void* y) override {
    const auto typed = ChannelWeights<R>::Of(spec_, weights);
    LaunchElements(device_, channels_, LoadWeights<R>{typed, arrays_});
    device_.cudnn().BatchNormForward(spec_, arrays_.Untyped(), x, y);
    LaunchElements(device_, channels_,
                   ObserveBatch<R>{typed, arrays_, spec_.maps.count() / channels_});
    ApplyEpilogue(device_, spec_.maps, spec_.dtype, nullptr, residual, spec_.relu_slope.value_or(1),
                  y);
  }

  void Backward(const void* x, const void* y, const void* dy, const NormalizationWeights&,
                const NormalizationGradients& gradients) override {
    const int64_t count = spec_.maps.count(), stride = RoundUp(count, 256);
    T* scratch = static_cast<T*>(device_.Scratch(2 * stride * sizeof(T)));
    if (y || gradients.residual) {
      LaunchElements(
          device_, count,
          UndoEpilogue<T>{static_cast<const T*>(dy), static_cast<const T*>(y),
                          spec_.relu_slope.value_or(1), scratch, gradients.residual.as<T>()});
      dy = scratch;
    }
    device_.cudnn().BatchNormBackward(spec_, arrays_.Untyped(), x, dy,
                                      gradients.x ? gradients.x : Destination{scratch + stride});
    LaunchElements(device_, channels_,
                   AddWeightGradients<R>{arrays_, static_cast<R*>(gradients.scale),
                                         static_cast<R*>(gradients.bias)});
  }

 private:
  using R = Real<T>;

  CudaDevice& device_;
  NormalizationSpec spec_;
  int64_t channels_;
  Buffer memory_;
  Arrays<R> arrays_;
};

}  // namespace

std::unique_ptr<NormalizationOp> MakeCudnnNormalization(CudaDevice& device,
                                                        const NormalizationSpec& spec) {
  // With stored statistics there is nothing to reduce, and cuDNN needs two values in a channel.
  const FeatureMaps& maps = spec.maps;
  if (spec.statistics != Statistics::kBatch || maps.layout != Layout::kChannelsLast ||
      maps.count() == maps.channels || maps.count() > INT_MAX || spec.ceiling < INFINITY) {
    return nullptr;
  }
  return VisitType(spec.dtype, [&]<class T>() -> std::unique_ptr<NormalizationOp> {
    return std::make_unique<CudnnNormalization<T>>(device, spec);
  });
}

}  // namespace crema::cuda
