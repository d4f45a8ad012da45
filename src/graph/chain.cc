#include "graph/chain.h"

#include <algorithm>

#include "backend/launch.h"
#include "graph/chain_kernel.h"

namespace crema {
namespace {

size_t FirstNormalizeWeight(const Chain& chain) {
  return chain.convolve ? 1 + chain.convolve->bias : 0;
}
size_t FirstScaleWeight(const Chain& chain) {
  return FirstNormalizeWeight(chain) + (chain.normalize ? 3 : 0);
}

const void* Residual(const Chain& chain, const Frame& frame) {
  return chain.residual ? frame.bottoms[1].data : nullptr;
}

}  // namespace

bool Chain::reads_top() const {
  return relu_slope && (convolve || residual || normalization_spec().engine == Engine::kCudnn);
}

Traits Chain::traits() const {
  return {.layouts = Layouts::kChannelsLast,
          .types = convolve ? Types::kNarrow : Types::kAny,
          .backward_bottoms = residual ? Reads::kFirst : Reads::kAll,
          .backward_tops = reads_top() ? Reads::kAll : Reads::kNone,
          .updates_weights = normalize && normalize->statistics == Statistics::kBatch,
          .spans_ranks =
              normalize && normalize->spans_ranks && normalize->statistics == Statistics::kBatch,
          .is_recomputable = !convolve && !residual && !reads_top(),
          .uses_side_stream = convolve.has_value()};
}

std::unique_ptr<Operation> Chain::MakeOperation() const {
  if (convolve) return std::make_unique<ConvolutionChain>(*this);
  return std::make_unique<NormalizationChain>(*this);
}

NormalizationWeights Chain::normalization_weights(const Frame& frame) const {
  NormalizationWeights weights;
  if (normalize) {
    const Tensor* first = &frame.weights[FirstNormalizeWeight(*this)];
    weights = {first[0].data, first[1].data, first[2].data};
  }
  if (scale && !scale->ignores_factors) weights.scale = frame.weights[FirstScaleWeight(*this)].data;
  if (scale && scale->bias) weights.bias = frame.weights[FirstScaleWeight(*this) + 1].data;
  return weights;
}

NormalizationSpec Chain::normalization_spec() const {
  const role::Normalize settings = normalize.value_or(role::Normalize{Statistics::kNone});
  return {.engine = settings.engine,
          .statistics = settings.statistics,
          .eps = settings.eps,
          .decay = settings.decay,
          .residual = residual,
          .relu_slope = relu_slope};
}

void NormalizationChain::Prepare(const Frame& frame) {
  NormalizationSpec spec = chain_.normalization_spec();
  spec.maps = frame.bottoms[0].maps();
  if (spec.maps.positions == 1) spec.maps.layout = Layout::kChannelsLast;  // The two coincide.
  spec.dtype = frame.bottoms[0].dtype;
  spec.backward = frame.backward;
  op_ = chain_.traits().spans_ranks && frame.ranks.count > 1
            ? PrepareJointNormalization(frame.device, spec, *frame.ranks.reducer)
            : PrepareNormalization(frame.device, spec);
}

void NormalizationChain::Forward(const Frame& frame) {
  op_->Forward(frame.bottoms[0].data, chain_.normalization_weights(frame), Residual(chain_, frame),
               frame.tops[0].data);
}

void NormalizationChain::Recompute(const Frame& frame) {
  op_->Recompute(frame.bottoms[0].data, chain_.normalization_weights(frame), frame.tops[0].data);
}

void NormalizationChain::Backward(const Frame& frame) {
  NormalizationGradients gradients{frame.bottom_diffs[0]};
  if (chain_.residual) gradients.residual = frame.bottom_diffs[1];
  if (chain_.scale) gradients.scale = frame.weight_diffs[FirstScaleWeight(chain_)];
  if (chain_.scale && chain_.scale->bias) gradients.bias = frame.weight_diffs.back();
  op_->Backward(frame.bottoms[0].data, chain_.reads_top() ? frame.tops[0].data : nullptr,
                frame.top_diffs[0].data, chain_.normalization_weights(frame), gradients);
}

void ConvolutionChain::Prepare(const Frame& frame) {
  spec_ = chain_.convolve->geometry(frame.bottoms[0]);
  spec_.keep_ties = frame.keep_ties;
  spec_.bias = chain_.convolve->bias || folds();
  spec_.residual = chain_.residual;
  spec_.relu_slope = chain_.relu_slope;
  spec_.data_gradient = std::ranges::any_of(frame.bottom_diffs, &Destination::data);
  spec_.filter_gradient = frame.weight_diffs[0] != nullptr;
  op_ = PrepareConvolution(frame.device, spec_);
}

const std::byte* ConvolutionChain::Fold(const Frame& frame, const void* bias) {
  const int64_t channels = spec_.out_channels;
  return VisitReal(spec_.format.dtype, [&]<class T>() {
    const auto fill = [&](void* folded) {
      const auto weights =
          ChannelWeights<T>::Of(chain_.normalization_spec(), chain_.normalization_weights(frame));
      T* scale = static_cast<T*>(folded);
      ForEach(frame.device, channels,
              FoldNormalization<T>{weights, static_cast<const T*>(bias), scale, scale + channels});
    };
    return static_cast<const std::byte*>(
        cache_.Get(frame.device, "folded", 2 * channels * sizeof(T), frame.weights_version, fill));
  });
}

void ConvolutionChain::Forward(const Frame& frame) {
  Filter filter{frame.weights[0].data, nullptr, frame.weights_version, cache_};
  const void* bias = chain_.convolve->bias ? frame.weights[1].data : nullptr;
  if (folds()) {
    const std::byte* folded = Fold(frame, bias);
    filter.scale = folded;
    bias = folded + spec_.out_channels * SizeOf(frame.weights[0].dtype);
  }
  for (size_t i = 0; i < frame.tops.size(); ++i) {
    op_->Forward(frame.bottoms[i].data, filter, bias, Residual(chain_, frame), frame.tops[i].data);
  }
}

void ConvolutionChain::Backward(const Frame& frame) {
  const Filter filter{frame.weights[0].data, nullptr, frame.weights_version, cache_};
  void* const dw = frame.weight_diffs[0];
  void* const db = chain_.convolve->bias ? frame.weight_diffs[1] : nullptr;
  for (size_t i = 0; i < frame.tops.size(); ++i) {
    const Tensor& dy = frame.top_diffs[i];
    if (chain_.relu_slope)
      Map(frame.device, ReluGradient{*chain_.relu_slope}, dy, dy, frame.tops[i]);
    const auto learn = [&] {
      if (db) op_->BackwardBias(dy.data, db);
      if (dw) op_->BackwardFilter(frame.bottoms[i].data, dy.data, dw);
    };

    if (frame.bottom_diffs[i]) op_->BackwardData(dy.data, filter, frame.bottom_diffs[i]);

    frame.uses_side_stream ? frame.device.OnSideStream(learn) : learn();
  }
}

}  // namespace crema
