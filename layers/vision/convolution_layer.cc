#include "graph/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/engine.h"
#include "layers/vision/window_settings.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// y[o] = bias[o] + Σ w[o, c] ⋆ x[c], over the input channels c in the group of output o.
// Several bottoms of one shape each give a top, through the same weights.
class ConvolutionLayer final : public ChainLayer {
 public:
  explicit ConvolutionLayer(const LayerConfig& config)
      : settings_(config.Get<proto::ConvolutionParameter>()),
        window_(WindowSettings::From(settings_)),
        weight_filler_(settings_.weight_filler(), "weight_filler"),
        bias_filler_(settings_.bias_filler(), "bias_filler") {
    config.RequireBottoms(1, LayerConfig::kAny);
    config.RequireTops(config.bottoms(), config.bottoms());
    RequireField(window_.kernel.given(), "kernel_size", "is missing");
    const uint32_t outputs = settings_.num_output(), groups = settings_.group();
    RequireField(outputs > 0 && outputs <= INT_MAX, "num_output", "must be from 1 to ", INT_MAX,
                 ", not ", outputs);
    RequireField(groups > 0 && outputs % groups == 0, "group", groups,
                 " does not divide num_output ", outputs);
    const role::Convolve convolve{[this](const Shape& x) { return Geometry(x); },
                                  settings_.bias_term()};
    RunAs({.convolve = convolve}, convolve);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    for (const Shape& other : bottoms) {
      Require(other == x, "its bottoms differ in shape: ", x, " and ", other);
    }
    const ConvolutionSpec spec = Geometry(x);
    const int axis = x.Axis(settings_.axis()), spatial = x.rank() - axis - 1;
    const Shape y = AppendAxes(x.Slice(0, axis).Append(spec.out_channels), spec.window, spatial,
                               &WindowAxis::output);
    const Shape filter = AppendAxes({spec.out_channels, spec.in_channels / spec.groups},
                                    spec.window, spatial, &WindowAxis::kernel);
    Signature signature{std::vector(bottoms.size(), y), {{filter, weight_filler_}}};
    if (settings_.bias_term()) signature.weights.push_back({{spec.out_channels}, bias_filler_});
    return signature;
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    Traits traits = ChainLayer::traits(bottoms);
    const bool has_usual_axis = bottoms[0].Axis(settings_.axis()) == 1;
    if (!has_usual_axis) traits.layouts = Layouts::kPlanar;
    if (!has_usual_axis || bottoms.size() > 1) traits.role = {};
    return traits;
  }

 private:
  ConvolutionSpec Geometry(const Shape& x) const {
    const int axis = x.Axis(settings_.axis());
    RequireField(x[axis] % settings_.group() == 0, "group", settings_.group(),
                 " does not divide the bottom's ", x[axis], " channels");
    Require(x[axis] <= INT_MAX, x[axis], " channels are past the limit of ", INT_MAX);
    return {.batch = x.count(0, axis),
            .in_channels = static_cast<int>(x[axis]),
            .out_channels = static_cast<int>(settings_.num_output()),
            .groups = static_cast<int>(settings_.group()),
            .window = window_.Over(x.Slice(axis + 1, x.rank()), Rounding::kDown),
            .engine = EngineOf(settings_.engine())};
  }

  proto::ConvolutionParameter settings_;
  WindowSettings window_;
  Filler weight_filler_, bias_filler_;
};

}  // namespace

void RegisterConvolutionLayer(LayerRegistry& registry) {
  registry.Add<ConvolutionLayer>("Convolution");
}

}  // namespace crema
