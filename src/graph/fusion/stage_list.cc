#include "graph/fusion/stage_list.h"

#include <algorithm>

#include "backend/launch.h"
#include "graph/fusion/chain_kernel.h"
#include "ops/copy.h"

namespace crema {
namespace {

// The parts of a stage, in the order that it applies them.
enum class Part { kAffine, kGate, kAddend, kActivation };

Part FirstPartOf(const Link& link) {
  if (link.gate) return Part::kGate;
  if (link.addend) return Part::kAddend;
  return IsAnyOf<role::Activate, role::RectifyChannels>(link.role) ? Part::kActivation
                                                                   : Part::kAffine;
}

// PReLU may have one slope for all channels, but kernels take one for each.
const void* SlopesOf(const Tensor& slopes, const Frame& f, int64_t channels,
                     const std::string& name) {
  if (slopes.count() == channels) return slopes.data;
  return f.cache->Get(
      f.device, name, channels * SizeOf(slopes.dtype), f.weights_version, [&](void* copy) {
        Copy(f.device, slopes.data, View({nullptr, {}, slopes.dtype}).Repeat(0, channels), {copy},
             View({nullptr, {channels}, slopes.dtype}));
      });
}

}  // namespace

void AddSettingsOf(const Link& link, NormalizationSpec& spec) {
  const auto* normalize = link.as<role::Normalize>();
  if (!normalize) return;
  spec.engine = normalize->engine;
  spec.statistics = normalize->statistics;
  spec.eps = normalize->eps;
  spec.decay = normalize->decay;
}

void AddWeightsOf(const Link& link, const Frame& frame, NormalizationWeights& weights) {
  const Tensor* next = frame.weights.data() + link.first_weight;
  const auto* scale = link.as<role::ScaleChannels>();
  if (const auto* normalize = link.as<role::Normalize>()) {
    weights.mean_sum = next++->data;
    weights.variance_sum = next++->data;
    weights.correction = next++->data;
    if (normalize->scale) scale = &*normalize->scale;
  }
  if (scale && !scale->ignores_factors) weights.scale = next[0].data;
  if (scale && scale->bias) weights.bias = next[1].data;
  if (link.as<role::ShiftChannels>()) weights.bias = next[0].data;
}

StageList::StageList(std::span<const Link> links, const std::string& name) {
  Part last = Part::kActivation;
  for (const Link& link : links) {
    const Part part = FirstPartOf(link);
    if (part < last || (part == last && part != Part::kAffine)) {
      const std::string own = Text(name, ' ', groups_.size());
      groups_.push_back({.folded_name = own, .slopes_name = own + " slopes"});
    }
    last = link.addend ? Part::kAddend : part;
    Group& group = groups_.back();
    if (part == Part::kAffine) group.affines.push_back(link);
    if (link.gate) group.gate = link.gate;
    if (link.addend) group.addend = link.addend;
    if (link.as<role::RectifyChannels>()) group.slopes = link.first_weight;
    if (const auto* activate = link.as<role::Activate>()) group.activation = activate->activation;
  }
  stages_.resize(groups_.size());
}

StageList StageList::EpilogueOf(const Chain& chain, bool has_bias) {
  std::vector<Link> links = chain.epilogue;
  if (has_bias) links.insert(links.begin(), {role::ShiftChannels{}, /*first_weight=*/1});
  return {links, "epilogue"};
}

void StageList::DescribeFirst(ConvolutionSpec& spec) const {
  if (empty() || groups_[0].gate || groups_[0].slopes) return;
  const Group& first = groups_[0];
  if (first.activation && first.activation->rectifier) {
    if (first.activation->rectifier->clamps()) return;
    spec.relu_slope = first.activation->rectifier->slope;
  }
  // A stage with affine maps has a bias, unless its only map is a Scale without one.
  const auto* scale =
      first.affines.size() == 1 ? first.affines[0].as<role::ScaleChannels>() : nullptr;
  spec.bias = scale ? scale->bias : !first.affines.empty();
  spec.residual = first.addend.has_value();
}

void StageList::BindAffines(const Group& group, const Frame& f, int64_t channels,
                            PointwiseStage& stage) {
  if (group.affines.empty()) return;
  if (group.affines.size() == 1 && !group.affines[0].as<role::Normalize>()) {
    NormalizationWeights weights;
    AddWeightsOf(group.affines[0], f, weights);
    stage.scale = weights.scale;
    stage.bias = weights.bias;
    return;
  }
  VisitReal(f.tops[0].dtype, [&]<class T>() {
    const auto fold = [&](void* copy) {
      T* scale = static_cast<T*>(copy);
      for (const Link& link : group.affines) {
        NormalizationSpec spec;
        NormalizationWeights weights;
        AddSettingsOf(link, spec);
        AddWeightsOf(link, f, weights);
        ForEach(f.device, channels,
                FoldAffine<T>{ChannelWeights<T>::Of(spec, weights), &link == group.affines.data(),
                              scale, scale + channels});
      }
    };
    stage.scale = f.cache->Get(f.device, group.folded_name, 2 * channels * sizeof(T),
                               f.weights_version, fold);
    stage.bias = static_cast<const T*>(stage.scale) + channels;
  });
}

Stages StageList::Bind(const Frame& f, int64_t channels) {
  for (size_t i = 0; i < groups_.size(); ++i) {
    const Group& group = groups_[i];
    PointwiseStage& stage = stages_[i] = {.activation = group.activation.get()};
    BindAffines(group, f, channels, stage);
    if (group.gate) stage.gate = f.bottoms[*group.gate].data;
    if (group.addend) {
      stage.addend = f.bottoms[*group.addend].data;
      stage.addend_stride = f.bottoms[*group.addend].pixel_stride;
    }
    if (group.slopes)
      stage.slopes = SlopesOf(f.weights[*group.slopes], f, channels, group.slopes_name);
  }
  return stages_;
}

}  // namespace crema
