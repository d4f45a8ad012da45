#include "graph/layer_registry.h"
#include "layers/linear/broadcast.h"
#include "ops/channels.h"
#include "ops/copy.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// y = x + bias, where the bias spans some axes of x and repeats along the others. It is a learned
// blob, or the second bottom.
class BiasLayer final : public SimpleLayer {
 public:
  explicit BiasLayer(const LayerConfig& config)
      : settings_(config.Get<proto::BiasParameter>()),
        filler_(settings_.filler(), "filler"),
        learned_(config.bottoms() == 1) {
    config.RequireBottoms(1, 2);
    config.RequireTops(1, 1);
  }

  Purpose purpose() const override { return Purpose::kShiftsOrScales; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const auto [first, last] = Span(bottoms);
    Signature signature{{bottoms[0]}};
    if (learned_) signature.weights.push_back({bottoms[0].Slice(first, last), filler_});
    return signature;
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    Traits traits{Span(bottoms).layouts(), Types::kReal, Reads::kNone, Reads::kNone};
    if (learned_ && Span(bottoms).spans_channels()) traits.role = role::ShiftChannels{};
    return traits;
  }

  void Forward(const Frame& f) const override {
    const Tensor& bias = learned_ ? f.weights[0] : f.bottoms[1];
    AddBias(f.device, ChannelsIn(f), f.tops[0], bias.data, f.bottoms[0]);
  }

  void Backward(const Frame& f) const override {
    Copy(f.device, f.top_diffs[0], f.bottom_diffs[0]);
    SumBiasGradient(f.device, ChannelsIn(f), learned_ ? f.weight_diff(0) : f.bottom_diffs[1],
                    f.top_diffs[0]);
  }

 private:
  Channels ChannelsIn(const Frame& f) const {
    const auto [first, last] = Broadcast::Of(f, settings_.axis(), settings_.num_axes());
    return ChannelsSpanning(f.bottoms[0], first, last);
  }
  Broadcast Span(std::span<const Shape> bottoms) const {
    return Broadcast::Of(bottoms, settings_.axis(), settings_.num_axes());
  }

  proto::BiasParameter settings_;
  Filler filler_;
  bool learned_;
};

}  // namespace

void RegisterBiasLayer(LayerRegistry& registry) { registry.Add<BiasLayer>("Bias"); }

}  // namespace crema
