#include "graph/fusion/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/linear/broadcast.h"
#include "ops/channels.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// Runs a Scale layer whose scale is anything but a learned value for each channel.
class GeneralScale final : public Operation {
 public:
  GeneralScale(const Channels& channels, bool has_bias)
      : channels_(channels), has_bias_(has_bias) {}

  void Forward(const Frame& f) override {
    const Tensor& y = f.tops[0];
    Scale(f.device, channels_, y, Factors(f), f.bottoms[0]);
    if (has_bias_) AddBias(f.device, channels_, y, f.weights.back().data, y);
  }

  void Backward(const Frame& f) override {
    const Tensor& dy = f.top_diffs[0];
    if (f.bottom_diffs[0]) Scale(f.device, channels_, f.bottom_diffs[0], Factors(f), dy);
    SumScaleGradient(f.device, channels_, IsLearned(f) ? f.weight_diff(0) : f.bottom_diffs[1], dy,
                     f.bottoms[0]);
    if (has_bias_) SumBiasGradient(f.device, channels_, f.weight_diff(f.weights.size() - 1), dy);
  }

 private:
  static bool IsLearned(const Frame& f) { return f.bottoms.size() == 1; }
  static const void* Factors(const Frame& f) {
    return (IsLearned(f) ? f.weights[0] : f.bottoms[1]).data;
  }

  Channels channels_;
  bool has_bias_;
};

// y = scale·x + bias, where the scale spans some axes of x and repeats along the others. The scale
// is a learned blob, or the second bottom. A learned scale per channel runs as a chain, and so can
// fuse.
class ScaleLayer final : public ChainLayer {
 public:
  explicit ScaleLayer(const LayerConfig& config)
      : settings_(config.Get<proto::ScaleParameter>()),
        filler_(settings_.has_filler() ? Filler(settings_.filler(), "filler") : Filler(1)),
        bias_filler_(settings_.bias_filler(), "bias_filler"),
        learned_(config.bottoms() == 1) {
    config.RequireBottoms(1, 2);
    config.RequireTops(1, 1);
  }

  Purpose purpose() const override { return Purpose::kShiftsOrScales; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const auto [first, last] = Span(bottoms);
    const Shape scale = bottoms[0].Slice(first, last);
    Signature signature{{bottoms[0]}};
    if (learned_) signature.weights.push_back({scale, filler_});
    if (settings_.bias_term()) signature.weights.push_back({scale, bias_filler_});
    return signature;
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    const Broadcast span = Span(bottoms);
    if (IsChain(span)) return ChainLayer::traits(bottoms);
    Traits traits{.layouts = span.layouts(), .backward_tops = Reads::kNone};
    if (!learned_ && !settings_.bias_term() && span.spans_images_and_channels())
      traits.role = role::Gate{.values = 0, .gate = 1};
    return traits;
  }

  std::unique_ptr<Operation> Prepare(const Frame& f) const override {
    const Broadcast span = Broadcast::Of(f, settings_.axis(), settings_.num_axes());
    if (IsChain(span)) return ChainLayer::Prepare(f);
    return std::make_unique<GeneralScale>(ChannelsSpanning(f.bottoms[0], span.first, span.last),
                                          settings_.bias_term());
  }

 private:
  Role role() const override { return role::ScaleChannels{settings_.bias_term()}; }
  Broadcast Span(std::span<const Shape> bottoms) const {
    return Broadcast::Of(bottoms, settings_.axis(), settings_.num_axes());
  }
  bool IsChain(Broadcast span) const { return learned_ && span.spans_channels(); }

  proto::ScaleParameter settings_;
  Filler filler_, bias_filler_;
  bool learned_;
};

}  // namespace

void RegisterScaleLayer(LayerRegistry& registry) { registry.Add<ScaleLayer>("Scale"); }

}  // namespace crema
