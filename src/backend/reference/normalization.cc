#include "backend/normalization.h"

#include "backend/launch.h"
#include "backend/reference/normalization_kernel.h"

namespace crema {
namespace {

template <class T>
class ReferenceNormalization final : public NormalizationOp {
 public:
  ReferenceNormalization(Device& device, const NormalizationSpec& spec)
      : device_(device), spec_(spec), moments_(device, spec.maps.channels * sizeof(Moments)) {}

  std::string name() const override { return "reference"; }

  void Forward(const void* x, const NormalizationWeights& weights, const void* residual,
               void* y) override {
    const FeatureMaps& maps = spec_.maps;
    const auto typed = ChannelWeights<R>::Of(spec_, weights);
    ForEachRow(device_, maps.channels, maps.batch * maps.positions,
               FindMoments<T>{maps, typed, static_cast<const T*>(x), moments_.as<Moments>()});
    Apply(x, weights, residual, y);
  }

  void Recompute(const void* x, const NormalizationWeights& weights, void* y) override {
    Apply(x, weights, nullptr, y);
  }

  void Backward(const void* x, const void* y, const void* dy, const NormalizationWeights& weights,
                const NormalizationGradients& gradients) override {
    const FeatureMaps& maps = spec_.maps;
    ForEachRow(
        device_, maps.channels, maps.batch * maps.positions,
        NormalizeBackward<T>{Maps(), ChannelWeights<R>::Of(spec_, weights), moments_.as<Moments>(),
                             static_cast<const T*>(x), static_cast<const T*>(y),
                             static_cast<const T*>(dy), spec_.relu_slope.value_or(1), spec_.ceiling,
                             gradients.x.as<T>(), gradients.residual.as<T>(),
                             static_cast<R*>(gradients.scale), static_cast<R*>(gradients.bias)});
  }

 private:
  using R = Real<T>;
  using Moments = ChannelMoments<R>;

  NormalizedMaps Maps() const {
    const FeatureMaps& maps = spec_.maps;
    return {maps, maps.WithStride(spec_.y_stride), maps.WithStride(spec_.residual_stride)};
  }

  void Apply(const void* x, const NormalizationWeights& weights, const void* residual, void* y) {
    ForEach(
        device_, spec_.maps.count(),
        NormalizeForward<T>{Maps(), ChannelWeights<R>::Of(spec_, weights), moments_.as<Moments>(),
                            static_cast<const T*>(x), static_cast<const T*>(residual),
                            spec_.relu_slope.value_or(1), spec_.ceiling, static_cast<T*>(y)});
  }

  Device& device_;
  NormalizationSpec spec_;
  Buffer moments_;
};

}  // namespace

std::unique_ptr<NormalizationOp> PrepareNormalization(Device& device,
                                                      const NormalizationSpec& spec) {
  if (auto tuned = device.tuned() ? device.TunedNormalization(spec) : nullptr) return tuned;
  return VisitType(spec.dtype, [&]<class T>() -> std::unique_ptr<NormalizationOp> {
    return std::make_unique<ReferenceNormalization<T>>(device, spec);
  });
}

}  // namespace crema
