#include "graph/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/linear/broadcast.h"
#include "ops/channels.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// y = scale·x + bias, where the scale spans some axes of x and repeats along the others. It is a
// learned blob, or the second bottom. A learned one for each channel runs as a chain.
class ScaleLayer final : public ChainLayer {
 public:
  explicit ScaleLayer(const LayerConfig& config)
      : settings_(config.Get<proto::ScaleParameter>()),
        filler_(settings_.has_filler() ? Filler(settings_.filler(), "filler") : Filler(1)),
        bias_filler_(settings_.bias_filler(), "bias_filler"),
        learned_(config.bottoms() == 1) {
    config.RequireBottoms(1, 2);
    config.RequireTops(1, 1);
    const role::ScaleChannels scale{settings_.bias_term()};
    RunAs({.scale = scale}, scale);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const auto [first, last] = Span(bottoms);
    const Shape scale = bottoms[0].Slice(first, last);
    Signature signature{{bottoms[0]}};
    if (learned_) signature.weights.push_back({scale, filler_});
    if (settings_.bias_term()) signature.weights.push_back({scale, bias_filler_});
    return signature;
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    if (IsChain(Span(bottoms))) return ChainLayer::traits(bottoms);
    return {.layouts = Span(bottoms).layouts(), .backward_tops = Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    const Broadcast span = Span(f.bottom_shapes());
    is_chain_ = IsChain(span);
    channels_ = ChannelsSpanning(f.bottoms[0], span.first, span.last);
    if (is_chain_) ChainLayer::Prepare(f);
  }

  void Forward(const Frame& f) override {
    if (is_chain_) return ChainLayer::Forward(f);
    const Tensor& y = f.tops[0];
    Scale(f.device, channels_, y, Factors(f), f.bottoms[0]);
    if (settings_.bias_term()) AddBias(f.device, channels_, y, f.weights.back().data, y);
  }

  void Backward(const Frame& f) override {
    if (is_chain_) return ChainLayer::Backward(f);
    const Tensor& dy = f.top_diffs[0];
    if (f.bottom_diffs[0]) Scale(f.device, channels_, f.bottom_diffs[0], Factors(f), dy);
    SumScaleGradient(f.device, channels_, learned_ ? f.weight_diff(0) : f.bottom_diffs[1], dy,
                     f.bottoms[0]);
    if (settings_.bias_term()) SumBiasGradient(f.device, channels_, f.weight_diff(learned_), dy);
  }

  std::string method() const override { return is_chain_ ? ChainLayer::method() : ""; }

 private:
  Broadcast Span(std::span<const Shape> bottoms) const {
    return Broadcast::Of(bottoms, settings_.axis(), settings_.num_axes());
  }
  bool IsChain(Broadcast span) const { return learned_ && span.first == 1 && span.last == 2; }
  const void* Factors(const Frame& f) const {
    return (learned_ ? f.weights[0] : f.bottoms[1]).data;
  }

  proto::ScaleParameter settings_;
  Filler filler_, bias_filler_;
  bool learned_;
  bool is_chain_ = false;
  Channels channels_{};
};

}  // namespace

void RegisterScaleLayer(LayerRegistry& registry) { registry.Add<ScaleLayer>("Scale"); }

}  // namespace crema
