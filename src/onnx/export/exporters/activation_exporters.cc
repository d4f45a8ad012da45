#include <cmath>

#include "onnx/export/exporters.h"

namespace crema::onnx {
namespace {

Name Rectified(LayerWriter& w, float slope) {
  return slope == 0 ? w.Op("Relu", {w.bottom()})
                    : w.Op("LeakyRelu", {w.bottom()}, {{"alpha", slope}});
}

// In Caffe, a base of -1 means e.
double LogOfBase(float base) { return base == -1 ? 1 : std::log(base); }

}  // namespace

void AddActivationExporters(Exporters& exporters) {
  const auto add = [&](const char* type, auto form) {
    exporters[type] = [form](LayerWriter& w) { return Names{form(w, w.settings())}; };
  };
  using Settings = const proto::LayerParameter&;
  for (const auto& [type, op] : {std::pair{"AbsVal", "Abs"},
                                 {"BNLL", "Softplus"},
                                 {"Sigmoid", "Sigmoid"},
                                 {"TanH", "Tanh"}}) {
    add(type, [op = op](LayerWriter& w, Settings) { return w.Op(op, {w.bottom()}); });
  }
  add("ReLU",
      [](LayerWriter& w, Settings s) { return Rectified(w, s.relu_param().negative_slope()); });
  add("ReLU6", [](LayerWriter& w, Settings s) {
    const float slope = s.relu6_param().negative_slope();
    return slope == 0 ? w.Op("Clip", {w.bottom(), w.Float(0), w.Float(6)})
                      : w.Op("Min", {Rectified(w, slope), w.Float(6)});
  });
  add("PReLU", [](LayerWriter& w, Settings) {
    Integers sizes(std::max(w.num_axes() - 1, 1), 1);
    sizes[0] = w.weight_shape(0).count();
    return w.Op("PRelu", {w.bottom(), w.Weight(0, Shape(sizes))});
  });
  add("ELU", [](LayerWriter& w, Settings s) {
    return w.Op("Elu", {w.bottom()}, {{"alpha", s.elu_param().alpha()}});
  });
  add("Swish", [](LayerWriter& w, Settings s) {
    return w.Op("Mul",
                {w.bottom(), w.Op("Sigmoid", {w.Affine(w.bottom(), s.swish_param().beta(), 0)})});
  });
  add("Clip", [](LayerWriter& w, Settings s) {
    return w.Op("Clip", {w.bottom(), w.Float(s.clip_param().min()), w.Float(s.clip_param().max())});
  });
  add("Threshold", [](LayerWriter& w, Settings s) {
    return w.AsFloats(w.Op("Greater", {w.bottom(), w.Float(s.threshold_param().threshold())}));
  });
  add("Power", [](LayerWriter& w, Settings s) {
    const proto::PowerParameter& p = s.power_param();
    const Name base = w.Affine(w.bottom(), p.scale(), p.shift());
    return p.power() == 1 ? base : w.Op("Pow", {base, w.Float(p.power())});
  });
  add("Exp", [](LayerWriter& w, Settings s) {
    const proto::ExpParameter& p = s.exp_param();
    return w.Op("Exp", {w.Affine(w.bottom(), p.scale() * LogOfBase(p.base()),
                                 p.shift() * LogOfBase(p.base()))});
  });
  add("Log", [](LayerWriter& w, Settings s) {
    const proto::LogParameter& p = s.log_param();
    return w.Affine(w.Op("Log", {w.Affine(w.bottom(), p.scale(), p.shift())}),
                    1 / LogOfBase(p.base()), 0);
  });
  add("Dropout", [](LayerWriter& w, Settings s) {
    const proto::DropoutParameter& p = s.dropout_param();
    RequireForm(!w.training() && !p.sample_weights_test(), "dropping values at random");
    return w.Affine(w.bottom(), p.scale_train() ? 1 : 1 - p.dropout_ratio(), 0);
  });
}

}  // namespace crema::onnx
