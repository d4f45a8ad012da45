#include "graph/layer_registry.h"
#include "layers/activation/prelu_kernel.h"
#include "ops/channels.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

// y = x above zero, and slope·x below, with a learned slope for each channel or one for all.
class PreluLayer final : public SimpleLayer {
 public:
  explicit PreluLayer(const LayerConfig& config) {
    config.RequireOneToOne();
    const auto& settings = config.Get<proto::PReLUParameter>();
    if (settings.has_filler()) filler_ = Filler(settings.filler(), "filler");
    shared_ = settings.channel_shared();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() > 1, "the bottom needs a channel axis, but is ", x);
    return {{x}, {{shared_ ? Shape() : Shape{x[1]}, filler_}}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.layouts = Layouts::kAny,
            .types = Types::kAny,
            .backward_tops = Reads::kNone,
            .role = role::RectifyChannels{}};
  }

  void Forward(const Frame& f) const override {
    const Tensor& x = f.bottoms[0];
    MapChannels(f.device, Prelu{}, ChannelsOf(x, shared_), f.tops[0], f.weights[0].data, x);
  }

  void Backward(const Frame& f) const override {
    const Tensor &x = f.bottoms[0], &dy = f.top_diffs[0];
    const Channels channels = ChannelsOf(x, shared_);
    SumChannels(f.device, PreluSlopeGradient{}, channels, f.weight_diff(0), dy, x);
    if (!f.bottom_diffs[0]) return;
    MapChannels(f.device, PreluGradient{}, channels, f.bottom_diffs[0], f.weights[0].data, dy, x);
  }

 private:
  Filler filler_{0.25};
  bool shared_;
};

}  // namespace

void RegisterPreluLayer(LayerRegistry& registry) { registry.Add<PreluLayer>("PReLU"); }

}  // namespace crema
