// The two unrelated layers that forks call "BN". Both are y = scale·(x - mean)/deviation + shift.
#include <array>

#include "backend/launch.h"
#include "graph/fusion/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/normalization/bn_kernel.h"
#include "layers/normalization/stored_channels.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

bool IsSegNets(const proto::BNParameter& s) {
  const bool segnet = s.has_scale_filler() || s.has_shift_filler() || s.has_bn_mode();
  RequireField(!segnet || !(s.has_slope_filler() || s.has_bias_filler() || s.has_momentum() ||
                            s.has_eps() || s.has_frozen()),
               "bn_param", "mixes the fields of SegNet's BN with those of PSPNet's");
  return segnet;
}

Shape ChannelShapeOf(const Shape& x) {
  Require(x.num_axes() > 1, "the bottom needs a channel axis, but is ", x);
  return {1, x[1], 1, 1};
}

void TakeShapes(StoredBlobs& stored, std::span<const Shape> shapes) {
  for (int i = 0; i < stored.size(); ++i) TakeShape(stored[i], shapes[i]);
}

// SegNet's BN in its INFERENCE mode, where the statistics are folded into the scale and the shift.
class FoldedBnLayer final : public ChainLayer {
 public:
  FoldedBnLayer(const LayerConfig& config, const proto::BNParameter& s)
      : scale_(s.scale_filler(), "scale_filler"), shift_(s.shift_filler(), "shift_filler") {
    config.RequireOneToOne();
  }

  Purpose purpose() const override { return Purpose::kShiftsOrScales; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape channels = ChannelShapeOf(bottoms[0]);
    return {{bottoms[0]}, {{channels, scale_}, {channels, shift_}}};
  }

  void Reinterpret(StoredBlobs& stored, std::span<const Shape> shapes) const override {
    TakeShapes(stored, shapes);
  }

 private:
  Role role() const override { return role::ScaleChannels{.bias = true}; }

  Filler scale_, shift_;
};

class BnOperation final : public Operation {
 public:
  // `momentum` is nullopt if the layer keeps no moving averages.
  BnOperation(const Frame& f, float eps, std::optional<float> momentum, bool uses_averages)
      : momentum_(momentum), uses_averages_(uses_averages) {
    NormalizationSpec spec{.maps = f.bottoms[0].maps(),
                           .dtype = f.bottoms[0].dtype,
                           .statistics = uses_averages ? Statistics::kGlobal : Statistics::kBatch,
                           .eps = eps,
                           .backward = f.backward};
    if (spec.maps.positions == 1) spec.maps.layout = Layout::kChannelsLast;  // The two coincide.
    op_ = PrepareNormalization(f.device, spec);
  }

  // The workspaces hold the batch's mean and variance, and the correction. The decay is 0, so the
  // correction stays at 1.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    const Workspace moment = Workspace::Like(f.weights[0]);
    return {moment, moment, {{1}, moment.dtype}};
  }

  void Forward(const Frame& f) override {
    const std::vector<Tensor>& batch = f.workspaces;
    for (const int i : {0, 1}) f.device.Zero(batch[i].data, batch[i].bytes());
    Filler(1).Fill(f.device, f.workspaces[2], {});
    op_->Forward(f.bottoms[0].data, WeightsOf(f), nullptr, f.tops[0].data);
    if (uses_averages_) return;
    // The operation leaves the unbiased variance, but both forks have the biased one.
    const auto count =
        static_cast<double>(f.bottoms[0].count()) / static_cast<double>(f.weights[0].count());
    const std::array factors = {1.0, (count - 1) / count};
    for (size_t i = 0; i < 2; ++i) {
      if (momentum_)
        Map(f.device, MoveAverage{*momentum_, factors[i]}, f.weights[2 + i], f.weights[2 + i],
            batch[i]);
      if (1 + i < f.tops.size())
        Map(f.device, MoveAverage{0, factors[i]}, f.tops[1 + i], batch[i], batch[i]);
    }
  }

  void Backward(const Frame& f) override {
    op_->Backward(f.bottoms[0].data, nullptr, f.top_diffs[0].data, WeightsOf(f),
                  {.x = f.bottom_diffs[0], .scale = f.weight_diffs[0], .bias = f.weight_diffs[1]});
  }

  std::string method() const override { return op_->name(); }

 private:
  NormalizationWeights WeightsOf(const Frame& f) const {
    const Tensor* moments = uses_averages_ ? &f.weights[2] : f.workspaces.data();
    return {moments[0].data, moments[1].data, f.workspaces[2].data, f.weights[0].data,
            f.weights[1].data};
  }

  std::optional<float> momentum_;
  bool uses_averages_;
  std::unique_ptr<NormalizationOp> op_;
};

// SegNet's LEARN mode always uses the batch's statistics, which may be two more tops. The BN of
// PSPNet and TSN keeps their moving averages as two more weights, and uses those in testing.
class BnLayer final : public Layer {
 public:
  BnLayer(const LayerConfig& config, const proto::BNParameter& s)
      : has_averages_(!IsSegNets(s)),
        uses_averages_(has_averages_ && (s.frozen() || !config.training())),
        learns_(!s.frozen()),
        tops_(config.tops()),
        eps_(has_averages_ ? FieldInRange("eps", s.eps(), 0, INFINITY) : 1e-9f),
        momentum_(FieldInRange("momentum", s.momentum(), 0, 1)),
        scale_(has_averages_ ? Filler(s.slope_filler(), "slope_filler")
                             : Filler(s.scale_filler(), "scale_filler")),
        shift_(has_averages_ ? Filler(s.bias_filler(), "bias_filler")
                             : Filler(s.shift_filler(), "shift_filler")) {
    config.RequireBottoms(1, 1);
    config.RequireTops(1, has_averages_ ? 1 : 3);
  }

  Purpose purpose() const override { return Purpose::kShiftsOrScales; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape channels = ChannelShapeOf(bottoms[0]);
    Signature signature{{bottoms[0]}, {{channels, scale_, learns_}, {channels, shift_, learns_}}};
    signature.tops.resize(tops_, channels);
    if (has_averages_) signature.weights.resize(4, {channels, Filler(), /*learned=*/false});
    return signature;
  }

  Traits traits(std::span<const Shape>) const override {
    return {.layouts = Layouts::kChannelsLast,
            .types = tops_ == 1 ? Types::kAny : Types::kReal,
            .backward_tops = Reads::kNone,
            .updates_weights = has_averages_ && !uses_averages_};
  }

  void Reinterpret(StoredBlobs& stored, std::span<const Shape> shapes) const override {
    TakeShapes(stored, shapes);
  }

  std::unique_ptr<Operation> Prepare(const Frame& f) const override {
    return std::make_unique<BnOperation>(
        f, eps_, has_averages_ ? std::optional(momentum_) : std::nullopt, uses_averages_);
  }

 private:
  bool has_averages_, uses_averages_, learns_;
  int tops_;
  float eps_, momentum_;
  Filler scale_, shift_;
};

std::unique_ptr<Layer> MakeBn(const LayerConfig& config) {
  const auto& settings = config.Get<proto::BNParameter>();
  if (IsSegNets(settings) && settings.bn_mode() == proto::BNParameter::INFERENCE) {
    return std::make_unique<FoldedBnLayer>(config, settings);
  }
  return std::make_unique<BnLayer>(config, settings);
}

// A BN with no settings may be either fork's. It is SegNet's if the weights file has two blobs.
void FitToWeights(proto::LayerParameter& layer, const std::function<bool(int)>& has_blobs) {
  if (layer.bn_param().ByteSizeLong() == 0 && has_blobs(2))
    layer.mutable_bn_param()->set_bn_mode(proto::BNParameter::LEARN);
}

}  // namespace

void RegisterBnLayer(LayerRegistry& registry) {
  registry.Add("BN", MakeBn);
  registry.AddFitter("BN", FitToWeights);
}

}  // namespace crema
