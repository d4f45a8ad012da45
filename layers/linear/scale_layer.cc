#include "backend/launch.h"
#include "graph/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/linear/scale_kernel.h"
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
    const Shape& x = bottoms[0];
    const auto [first, last] = Span(x, bottoms.back());
    const Shape scale = x.Slice(first, last);
    Require(learned_ || scale == bottoms[1], "the second bottom has shape ", bottoms.back(),
            ", but the first has ", scale, " from axis ", first);
    Signature signature{{x}};
    if (learned_) signature.weights.push_back({scale, filler_});
    if (settings_.bias_term()) signature.weights.push_back({scale, bias_filler_});
    return signature;
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    if (IsChain(bottoms[0])) return ChainLayer::traits(bottoms);
    return {.backward_tops = Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    const Shape& x = f.bottoms[0].shape;
    is_chain_ = IsChain(x);
    if (is_chain_) return ChainLayer::Prepare(f);
    const auto [first, last] = Span(x, f.bottoms.back().shape);
    maps_ = {x.count(0, first), x.count(first, last), x.count(last), Layout::kPlanar};
  }

  void Forward(const Frame& f) override {
    if (is_chain_) return ChainLayer::Forward(f);
    Multiply(f, f.bottoms[0], settings_.bias_term() ? f.weights.back().data : nullptr, f.tops[0]);
  }

  void Backward(const Frame& f) override {
    if (is_chain_) return ChainLayer::Backward(f);
    if (f.bottom_diffs[0]) Multiply(f, f.top_diffs[0], nullptr, f.bottom_diffs[0]);
    const Destination dscale = learned_ ? Destination{f.weight_diffs[0], true} : f.bottom_diffs[1];
    void* dbias = settings_.bias_term() ? f.weight_diffs.back() : nullptr;
    if (!dscale && !dbias) return;
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, maps_.channels, maps_.positions,
                 ScaleGradients<T>{maps_, f.bottoms[0].as<T>(), f.top_diffs[0].as<T>(),
                                   dscale.as<T>(), static_cast<T*>(dbias)});
    });
  }

  std::string method() const override { return is_chain_ ? ChainLayer::method() : ""; }

 private:
  // The axes [first, last) of x that the scale spans.
  std::pair<int, int> Span(const Shape& x, const Shape& second_bottom) const {
    const int axes = learned_ ? settings_.num_axes() : second_bottom.rank();
    if (axes == 0) return {0, 0};
    const int first = x.Axis(settings_.axis());
    const bool fits = axes >= -1 && axes <= x.rank() - first;
    RequireField(fits, learned_ ? "num_axes" : "axis", "leaves no room for a scale of ", axes,
                 " axes from axis ", first, " of ", x);
    return {first, axes == -1 ? x.rank() : first + axes};
  }

  bool IsChain(const Shape& x) const { return learned_ && Span(x, x) == std::pair(1, 2); }

  void Multiply(const Frame& f, const Tensor& in, const void* bias, Destination out) const {
    const Tensor& scale = learned_ ? f.weights[0] : f.bottoms[1];
    VisitReal(in.dtype, [&]<class T>() {
      ForEachRow(
          f.device, maps_.batch * maps_.channels, maps_.positions,
          ScaleRows<T>{maps_, in.as<T>(), scale.as<T>(), static_cast<const T*>(bias), out.as<T>()});
    });
  }

  proto::ScaleParameter settings_;
  Filler filler_, bias_filler_;
  bool learned_;
  bool is_chain_ = false;
  FeatureMaps maps_{};
};

}  // namespace

void RegisterScaleLayer(LayerRegistry& registry) { registry.Add<ScaleLayer>("Scale"); }

}  // namespace crema
