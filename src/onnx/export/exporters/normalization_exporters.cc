#include "onnx/export/exporters.h"

namespace crema::onnx {
namespace {

// Each has a value for each channel.
struct ChannelArrays {
  std::vector<float> scale, shift, mean, variance;
};

// Returns a constant of shape (C, 1, 1, ...), which broadcasts along the bottom's other axes.
Name ForChannels(LayerWriter& w, const std::vector<float>& values) {
  Integers sizes(std::max(w.num_axes() - 1, 1), 1);
  sizes[0] = std::ssize(values);
  return w.Floats(Shape(sizes), values);
}

Name ScaledAndShifted(LayerWriter& w, const Name& x, const ChannelArrays& arrays) {
  return w.Op("Add",
              {w.Op("Mul", {x, ForChannels(w, arrays.scale)}), ForChannels(w, arrays.shift)});
}

Name MeanOver(LayerWriter& w, const Name& x, const Integers& axes) {
  return w.Reduced("ReduceMean", x, axes);
}

Name Centred(LayerWriter& w, const Integers& axes) {
  return w.Op("Sub", {w.bottom(), MeanOver(w, w.bottom(), axes)});
}

// Writes batch normalization, with the statistics in `arrays`, or the batch's own if it has none.
Name Standardized(LayerWriter& w, const ChannelArrays& arrays, float eps) {
  if (!arrays.mean.empty()) {
    const Shape channels{std::ssize(arrays.mean)};
    RequireForm(w.num_axes() > 1, "a bottom with no channel axis");
    return w.Op("BatchNormalization",
                {w.bottom(), w.Floats(channels, arrays.scale), w.Floats(channels, arrays.shift),
                 w.Floats(channels, arrays.mean), w.Floats(channels, arrays.variance)},
                {{"epsilon", eps}});
  }
  Integers axes = Range(2, w.num_axes());
  axes.push_back(0);
  const Name centred = Centred(w, axes),
             variance = MeanOver(w, w.Op("Mul", {centred, centred}), axes);
  return ScaledAndShifted(w, w.Op("Div", {centred, w.Op("Sqrt", {w.Affine(variance, 1, eps)})}),
                          arrays);
}

Names BatchNorm(LayerWriter& w) {
  const proto::BatchNormParameter& s = w.settings().batch_norm_param();
  const int64_t channels = w.weight_shape(0).count();
  ChannelArrays arrays{std::vector(channels, 1.0f), std::vector(channels, 0.0f)};
  if (w.weights() == 5 && !s.fix_gamma()) arrays.scale = w.weight_values(3);
  if (w.weights() == 5) arrays.shift = w.weight_values(4);
  if (s.has_use_global_stats() ? s.use_global_stats() : !w.training()) {
    const float correction = w.weight_values(2)[0], factor = correction == 0 ? 0 : 1 / correction;
    for (const float sum : w.weight_values(0)) arrays.mean.push_back(sum * factor);
    for (const float sum : w.weight_values(1)) arrays.variance.push_back(sum * factor);
  }
  return {Standardized(w, arrays, s.eps())};
}

Names Bn(LayerWriter& w) {
  const proto::BNParameter& s = w.settings().bn_param();
  RequireForm(w.tops() == 1, "a top with the statistics");
  ChannelArrays arrays{w.weight_values(0), w.weight_values(1)};
  if (s.bn_mode() == s.INFERENCE) return {ScaledAndShifted(w, w.bottom(), arrays)};
  if (w.weights() == 4 && (s.frozen() || !w.training())) {
    arrays.mean = w.weight_values(2);
    arrays.variance = w.weight_values(3);
  }
  return {Standardized(w, arrays, w.weights() == 4 ? s.eps() : 1e-9f)};
}

Names Lrn(LayerWriter& w) {
  const proto::LRNParameter& s = w.settings().lrn_param();
  const int64_t size = s.local_size();
  if (s.norm_region() == s.ACROSS_CHANNELS) {
    return {w.Op("LRN", {w.bottom()},
                 {{"size", size}, {"alpha", s.alpha()}, {"beta", s.beta()}, {"bias", s.k()}})};
  }
  // The mean must count the padding. OpenCV's AveragePool never counts its own, so a Pad adds it.
  const int64_t pad = size / 2;
  const Name squares = w.Op(
      "Pad", {w.Op("Mul", {w.bottom(), w.bottom()}), w.Ints({0, 0, pad, pad, 0, 0, pad, pad})});
  const Name mean = w.Op("AveragePool", {squares}, {{"kernel_shape", Integers(2, size)}});
  return {
      w.Op("Mul", {w.bottom(), w.Op("Pow", {w.Affine(mean, s.alpha(), 1), w.Float(-s.beta())})})};
}

Names Mvn(LayerWriter& w) {
  const proto::MVNParameter& s = w.settings().mvn_param();
  const Integers axes = Range(s.across_channels() ? 1 : 2, w.num_axes());
  RequireForm(!axes.empty(), "normalising single values");
  Name y = Centred(w, axes);
  if (s.normalize_variance()) {
    const Name deviation = w.Op("Sqrt", {MeanOver(w, w.Op("Mul", {y, y}), axes)});
    y = w.Op("Div", {y, w.Affine(deviation, 1, s.eps())});
  }
  const int last = w.num_axes();
  const Integers added(w.top_shape().num_axes() - last, 1);
  return {added.empty() ? y : w.Reshaped(y, last, last, last, added)};
}

// The Normalize layer of the caffe-windows fork.
Names UnitNorm(LayerWriter& w) {
  const bool is_l1 = w.settings().normalize_param().normalize_type() == "L1";
  const Name terms = is_l1 ? w.Op("Abs", {w.bottom()}) : w.Op("Mul", {w.bottom(), w.bottom()});
  const Name sum = w.Affine(w.Reduced("ReduceSum", terms, {1}), 1, 1e-6);
  const Name norm = is_l1 ? sum : w.Op("Sqrt", {sum});
  Names tops = {w.Op("Div", {w.bottom(), norm})};
  if (w.tops() == 2) tops.push_back(norm);
  return tops;
}

Names Normalize(LayerWriter& w) {
  if (w.settings().has_normalize_param() || w.tops() == 2) return UnitNorm(w);
  const proto::NormalizeParameter& s = w.settings().norm_param();
  const Name squares = w.Reduced("ReduceSum", w.Op("Mul", {w.bottom(), w.bottom()}),
                                 Range(1, s.across_spatial() ? w.num_axes() : 2));
  const Name unit = w.Op("Div", {w.bottom(), w.Op("Sqrt", {w.Affine(squares, 1, s.eps())})});
  if (w.weights() == 0) return {w.Op("Mul", {unit, w.Float(w.stored_factor().value_or(1))})};
  return {w.Op("Mul", {unit, ForChannels(w, w.weight_values(0))})};
}

}  // namespace

void AddNormalizationExporters(Exporters& exporters) {
  exporters["BatchNorm"] = BatchNorm;
  exporters["BN"] = Bn;
  exporters["LRN"] = Lrn;
  exporters["MVN"] = Mvn;
  exporters["Normalize"] = Normalize;
  exporters["Softmax"] = [](LayerWriter& w) {
    const int axis = w.shape().Axis(w.settings().softmax_param().axis());
    return Names{w.Softmax(w.bottom(), w.num_axes(), axis)};
  };
}

}  // namespace crema::onnx
