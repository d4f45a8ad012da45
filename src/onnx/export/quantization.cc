#include "onnx/export/quantization.h"

#include "graph/int8/int8_step.h"
#include "runtime/int8/marking.h"
#include "runtime/plan_graph.h"

namespace crema::onnx {
namespace {

bool IsBytes(const Value& value) { return value.format.dtype == DType::kUInt8; }

Name RoundedToBytes(OperatorWriter& w, const Name& x, const Quantization& coding) {
  const Name scale = w.Float(coding.scale),
             zero = w.Bytes({}, {static_cast<uint8_t>(coding.zero_point)});
  return w.Op("DequantizeLinear", {w.Op("QuantizeLinear", {x, scale, zero}), scale, zero});
}

// Writes int8 weights with a scale for each entry along `axis`. They are stored unsigned, because
// ONNX Runtime's products with signed weights saturate on x86 without VNNI, and are then far off.
Name Dequantized(OperatorWriter& w, const Shape& shape, const std::vector<int8_t>& weights,
                 int axis, const std::vector<float>& scales) {
  constexpr uint8_t kZero = 128;
  std::vector<uint8_t> bytes(weights.size());
  std::ranges::transform(weights, bytes.begin(), [](int8_t weight) { return weight + kZero; });
  const Shape channels{std::ssize(scales)};
  return w.Op("DequantizeLinear",
              {w.Bytes(shape, bytes), w.Floats(channels, scales),
               w.Bytes(channels, std::vector(scales.size(), kZero))},
              {{"axis", axis}});
}

// Writes `filters`, one for each output channel, in the layout of the layer's first weight blob.
Name FilterInBytes(LayerWriter& w, const Int8ConvolutionSpec& spec,
                   const std::vector<RoundedFilter>& filters) {
  std::vector<int8_t> bytes;
  std::vector<float> scales;
  for (const RoundedFilter& filter : filters) {
    bytes.insert(bytes.end(), filter.values.begin(), filter.values.end());
    scales.push_back(filter.scale);
  }
  const Shape& shape = w.weight_shape(0);
  if (!spec.is_transposed && !spec.has_outputs_last) return Dequantized(w, shape, bytes, 0, scales);

  // The blob is (groups·inputs, outputs, taps), so it has an axis of output channels for the scales
  // only if there is one group. Otherwise it is dequantized first and rearranged afterwards.
  const int64_t groups = spec.geometry.groups, inputs = shape[0] / groups, outputs = shape[1],
                taps = shape.count(2);
  if (groups > 1) {
    const Name by_output = Dequantized(w, {groups * outputs, inputs, taps}, bytes, 0, scales);
    return w.Reshaped(
        w.Transposed(w.Reshaped(by_output, {groups, outputs, inputs, taps}), {0, 2, 1, 3}),
        shape.sizes());
  }
  for (int64_t i = 0; i < shape.count(); ++i)
    bytes[i] = filters[i / taps % outputs].values[i / taps / outputs * taps + i % taps];
  return Dequantized(w, shape, bytes, 1, scales);
}

}  // namespace

void MarkForInt8(Model& model, const Calibration& calibration) {
  MarkInt8(model, FindCalibration(model, {&calibration, 1}), Int8Use::kEverywhere,
           /*is_portable=*/false);
  for (const Value& planned : MakePlanGraph(model, {}, {}).values) {
    if (!IsBytes(planned)) continue;
    Value& value = model.graph.values[planned.source];
    value.format.dtype = DType::kUInt8;
    value.quantization = planned.quantization;
  }
}

Name AsStored(OperatorWriter& w, const Name& x, const Value& value) {
  return IsBytes(value) ? RoundedToBytes(w, x, value.quantization.value()) : x;
}

Name ProductInput(LayerWriter& w, int bottom) {
  const Value& value = w.model().graph.values[w.node().bottoms[bottom].id];
  if (!w.node().int8 || IsBytes(value)) return w.bottom(bottom);
  return RoundedToBytes(w, w.bottom(bottom), value.quantization.value());
}

Names ProductWeights(LayerWriter& w) {
  const bool has_bias = w.weights() == 2;
  if (!w.node().int8) return has_bias ? Names{w.Weight(0), w.Weight(1)} : Names{w.Weight(0)};

  Int8ConvolutionSpec spec = Int8ProductOf(w.model().graph, w.node()).value();
  spec.input_means = w.node().int8->input_means;
  const std::vector<float> weights = w.weight_values(0);
  std::vector<float> biases = has_bias ? w.weight_values(1) : std::vector<float>(spec.outputs());
  std::vector<RoundedFilter> filters(biases.size());
  for (int channel = 0; channel < spec.outputs(); ++channel) {
    filters[channel] = RoundFilter(spec, weights.data(), channel);
    biases[channel] += filters[channel].bias;
  }
  return {FilterInBytes(w, spec, filters), w.Floats({spec.outputs()}, biases)};
}

}  // namespace crema::onnx
