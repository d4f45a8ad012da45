#include "backend/group.h"
#include "backend/launch.h"
#include "backend/normalization.h"
#include "backend/reference/joint_normalization_kernel.h"

namespace crema {
namespace {

// Synchronized batch normalization, built from two of the device's own normalizations. measure_
// finds this rank's statistics. apply_ normalizes with those of all ranks but treats them as
// constants, so Backward adds the gradient through the statistics afterwards.
template <class T>
class JointNormalization final : public NormalizationOp {
 public:
  JointNormalization(Device& device, const NormalizationSpec& spec, Reducer& reducer)
      : device_(device),
        spec_(spec),
        reducer_(reducer),
        channels_(spec.maps.channels),
        arrays_(device, kArrays * channels_ * sizeof(R)),
        sums_(device, (2 * channels_ + 1) * sizeof(double)) {
    measure_ = PrepareNormalization(
        device, {spec.maps, spec.dtype, Engine::kOwn, Statistics::kBatch, spec.eps});
    NormalizationSpec given = spec;
    given.statistics = Statistics::kGlobal;
    given.engine = Engine::kOwn;
    apply_ = PrepareNormalization(device, given);
  }

  std::string name() const override { return "joint " + apply_->name(); }

  void Forward(const void* x, const NormalizationWeights& weights, const void* residual,
               void* y) override {
    device_.Zero(arrays_.data(), arrays_.bytes());
    measure_->Forward(x, Joint({}), nullptr, y);
    ForEach(device_, channels_,
            SumsOfMoments<R>{channels_, spec_.maps.batch * spec_.maps.positions, array(kMean),
                             array(kVariance), sums()});
    AddOverRanks(2 * channels_ + 1);
    ForEach(device_, channels_,
            MomentsOfSums<R>{channels_, sums(), ChannelWeights<R>::Of(spec_, weights), array(kMean),
                             array(kVariance)});
    apply_->Forward(x, Joint(weights), residual, y);
  }

  void Recompute(const void* x, const NormalizationWeights& weights, void* y) override {
    apply_->Recompute(x, Joint(weights), y);
  }

  void Backward(const void* x, const void* y, const void* dy, const NormalizationWeights& weights,
                const NormalizationGradients& gradients) override {
    R *const first = array(kFirstSpare), *const second = array(kSecondSpare);
    device_.Zero(first, 2 * channels_ * sizeof(R));
    apply_->Backward(x, y, dy, Joint(weights), {gradients.x, gradients.residual, second, first});
    ForEach(device_, channels_,
            SumsOfGradients<R>{first, second, static_cast<R*>(gradients.bias),
                               static_cast<R*>(gradients.scale), sums()});
    if (!gradients.x) return;
    AddOverRanks(2 * channels_);  // The total count is still there from Forward.
    ForEach(device_, channels_,
            SlopesOfSums<R>{channels_, sums(), ChannelWeights<R>::Of(spec_, Joint(weights)), first,
                            second});
    const FeatureMaps& maps = spec_.maps;
    const int64_t length = maps.layout == Layout::kChannelsLast ? channels_ : maps.positions;
    ForEachRow(device_, maps.count() / length, length,
               AddSlopes<T>{maps,
                            array(kMean),
                            first,
                            second,
                            static_cast<const T*>(x),
                            {static_cast<T*>(gradients.x.data), true}});
  }

 private:
  using R = Real<T>;
  // kCorrection is zeroed before each run of measure_, which then sets it to 1. So apply_ reads
  // kMean and kVariance unscaled.
  enum Array { kMean, kVariance, kCorrection, kFirstSpare, kSecondSpare, kArrays };

  R* array(Array which) const { return arrays_.as<R>() + which * channels_; }
  double* sums() const { return sums_.as<double>(); }

  NormalizationWeights Joint(const NormalizationWeights& weights) const {
    return {array(kMean), array(kVariance), array(kCorrection), weights.scale, weights.bias};
  }

  void AddOverRanks(int64_t count) {
    reducer_.Start(sums(), count, DType::kFloat64);
    reducer_.Finish();
  }

  Device& device_;
  NormalizationSpec spec_;
  Reducer& reducer_;
  int64_t channels_;
  Buffer arrays_, sums_;
  std::unique_ptr<NormalizationOp> measure_, apply_;
};

}  // namespace

std::unique_ptr<NormalizationOp> PrepareJointNormalization(Device& device,
                                                           const NormalizationSpec& spec,
                                                           Reducer& reducer) {
  return VisitType(spec.dtype, [&]<class T>() -> std::unique_ptr<NormalizationOp> {
    return std::make_unique<JointNormalization<T>>(device, spec, reducer);
  });
}

}  // namespace crema
