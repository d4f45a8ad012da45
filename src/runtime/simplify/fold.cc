#include <cmath>

#include "core/origin.h"
#include "proto/layer.pb.h"
#include "runtime/simplify/operations.h"
#include "runtime/simplify/simplify.h"

namespace crema::simplify {
namespace {

// y = scale·x + shift, with a value for each entry of one axis, or with one value for all.
struct ChannelMap {
  static constexpr int kAnyAxis = -1;

  double scale_at(int64_t channel) const { return scale[channel % scale.shape.count()]; }
  double shift_at(int64_t channel) const { return shift[channel % shift.shape.count()]; }

  int axis;
  Array scale, shift;
};

// y = scale·(x − mean) / √(variance + eps) + shift, where the statistics are sums to be multiplied
// by `factor`.
ChannelMap Standardized(const ChannelMap& map, const Array& mean, const Array& variance,
                        double factor, double eps) {
  const auto scale = [&](int64_t c) {
    return map.scale_at(c) / std::sqrt(factor * variance[c] + eps);
  };
  const auto shift = [&](int64_t c) { return map.shift_at(c) - factor * mean[c] * scale(c); };
  const Shape channels{mean.shape.count()};
  return {1, Array::Generate(channels, scale), Array::Generate(channels, shift)};
}

// Returns the map of a BatchNorm or a BN layer, unless it uses the batch's own statistics.
std::optional<ChannelMap> StoredNormalization(const DraftLayer& layer, bool training) {
  const std::vector<Array>& w = layer.weights;
  if (layer.type == "BatchNorm") {
    const proto::BatchNormParameter& s = layer.settings->batch_norm_param();
    if (s.has_use_global_stats() ? !s.use_global_stats() : training) return {};
    const ChannelMap own{1, w.size() == 5 && !s.fix_gamma() ? w[3] : Array::Filled({}, 1),
                         w.size() == 5 ? w[4] : Array::Filled({}, 0)};
    return Standardized(own, w[0], w[1], w[2][0] == 0 ? 0 : 1.0 / w[2][0], s.eps());
  }
  if (layer.type != "BN" || layer.tops.size() != 1) return {};
  const proto::BNParameter& s = layer.settings->bn_param();
  const Shape channels{w[0].shape.count()};
  const ChannelMap own{1, {channels, w[0].values}, {channels, w[1].values}};
  if (s.bn_mode() == proto::BNParameter::INFERENCE) return own;
  if (w.size() == 4 && (s.frozen() || !training)) return Standardized(own, w[2], w[3], 1, s.eps());
  return {};
}

// Returns the map of a Scale, a Bias or a Power, if the layer is a per-channel affine map.
std::optional<ChannelMap> MapOf(const Draft& draft, const DraftLayer& layer) {
  const proto::LayerParameter& s = *layer.settings;
  if (layer.type == "Power" && s.power_param().power() == 1) {
    return ChannelMap{ChannelMap::kAnyAxis, Array::Filled({}, s.power_param().scale()),
                      Array::Filled({}, s.power_param().shift())};
  }
  const bool scales = layer.type == "Scale";
  if ((!scales && layer.type != "Bias") || layer.bottoms.size() != 1) return {};
  const std::vector<Array>& w = layer.weights;
  if (w[0].shape.num_axes() > 1) return {};
  const int given = scales ? s.scale_param().axis() : s.bias_param().axis();
  const int axis =
      w[0].shape.num_axes() == 0 ? ChannelMap::kAnyAxis : draft.shape(layer.tops[0]).Axis(given);
  if (!scales) return ChannelMap{axis, Array::Filled({}, 1), w[0]};
  return ChannelMap{axis, w[0], w.size() == 2 ? w[1] : Array::Filled({}, 0)};
}

// Which channel of a layer's top each element of its first weight blob contributes to.
struct Outlets {
  int axis;
  std::function<int64_t(int64_t)> channel_of;  // Takes an index into the weight blob.
};

std::optional<Outlets> OutletsOf(const Draft& draft, const DraftLayer& head) {
  if (head.bottoms.size() != 1 || head.tops.size() != 1 || head.weights.empty()) return {};
  const Shape &top = draft.shape(head.tops[0]), &w = head.weights[0].shape;
  const int64_t row = w.count(1);
  const auto by_row = [=](int64_t i) { return i / row; };
  if (head.type == "Scale" && w.num_axes() == 1)
    return Outlets{top.Axis(head.settings->scale_param().axis()), by_row};
  if (head.type == "InnerProduct") {
    const proto::InnerProductParameter& s = head.settings->inner_product_param();
    if (s.normalize()) return {};
    if (!s.transpose()) return Outlets{top.num_axes() - 1, by_row};
    return Outlets{top.num_axes() - 1, [=](int64_t i) { return i % row; }};
  }
  const proto::ConvolutionParameter& s = head.settings->convolution_param();
  if (s.data_format() != proto::NCHW) return {};
  if (head.type == "Convolution" || head.type == "DepthwiseConvolution" ||
      head.type == "ConvolutionDepthwise")
    return Outlets{top.Axis(s.axis()), by_row};
  if (head.type != "Deconvolution") return {};
  // The filter is (inputs, outputs of a group, kernel).
  const int64_t group_size = w.count() / s.group(), outputs = w[1], taps = w.count(2);
  return Outlets{top.Axis(s.axis()),
                 [=](int64_t i) { return i / group_size * outputs + i / taps % outputs; }};
}

// Folds `map` into the weights and the bias of `head`, which gains a bias if it had none.
void Absorb(DraftLayer& head, const Outlets& outlets, int64_t channels, const ChannelMap& map) {
  const std::vector<Array> w = head.weights;
  const auto weight = [&](int64_t i) { return w[0][i] * map.scale_at(outlets.channel_of(i)); };
  const auto bias = [&](int64_t c) {
    return (w.size() == 2 ? w[1][c] : 0) * map.scale_at(c) + map.shift_at(c);
  };
  head.weights = {Array::Generate(w[0].shape, weight), Array::Generate({channels}, bias)};
  for (const Array& array : head.weights) {
    Require(std::ranges::all_of(*array.values, [](float value) { return std::isfinite(value); }),
            LayerSubject(head.name), "its weights are not finite once the next layer is folded in");
  }
  auto settings = std::make_shared<proto::LayerParameter>(*head.settings);
  if (head.type == "Scale") {
    settings->mutable_scale_param()->set_bias_term(true);
  } else if (head.type == "InnerProduct") {
    settings->mutable_inner_product_param()->clear_bias_term();
  } else {
    settings->mutable_convolution_param()->clear_bias_term();
  }
  head.settings = std::move(settings);
}

}  // namespace

void FreezeLayers(Draft& draft) {
  draft.Rewrite([&](const DraftLayer& layer) -> std::optional<Blobs> {
    if (layer.bottoms.empty()) return {};
    const int x = layer.bottoms[0];
    const bool training = layer.settings->has_phase() && layer.settings->phase() == proto::TRAIN;
    if (layer.type == "Split") return Blobs(layer.tops.size(), x);
    if (const proto::DropoutParameter& s = layer.settings->dropout_param();
        layer.type == "Dropout" && !training && !s.sample_weights_test())
      return Blobs{Power(draft, x, s.scale_train() ? 1 : 1 - s.dropout_ratio(), 0)};
    const std::optional<ChannelMap> map = StoredNormalization(layer, training);
    if (!map || draft.shape(x).num_axes() < 2) return {};
    return Blobs{WithErrorContext("layer " + Quoted(layer.name), [&] {
      return draft.Add("Scale", {x}, {{"bias_term", true}}, {map->scale, map->shift},
                       Learning::kLearned);
    })};
  });
}

void FoldChannelMaps(Draft& draft, Folding folding) {
  draft.DropUnusedLayers();
  const std::vector<int> readers = draft.CountReaders();
  std::vector<size_t> writers(draft.blobs.size());
  const auto fold = [&](const DraftLayer& layer) {
    const std::optional<ChannelMap> map = MapOf(draft, layer);
    if (!map || readers[layer.bottoms[0]] != 1) return false;
    DraftLayer& head = draft.layers[writers[layer.bottoms[0]]];
    const bool is_bias = layer.type == "Bias" || (layer.type == "Scale" && head.type == "Scale");
    const bool would_freeze = head.learning == Learning::kFrozen && layer.learning != head.learning;
    if (folding == Folding::kBiases && (!is_bias || would_freeze)) return false;
    const std::optional<Outlets> outlets = OutletsOf(draft, head);
    if (!outlets || (map->axis != ChannelMap::kAnyAxis && map->axis != outlets->axis)) return false;
    Absorb(head, *outlets, draft.shape(layer.tops[0])[outlets->axis], *map);
    head.tops = layer.tops;
    writers[layer.tops[0]] = writers[layer.bottoms[0]];
    return true;
  };
  for (DraftLayer& layer : std::exchange(draft.layers, {})) {
    if (fold(layer)) continue;
    for (const int top : layer.tops) writers[top] = draft.layers.size();
    draft.layers.push_back(std::move(layer));
  }
}

}  // namespace crema::simplify
