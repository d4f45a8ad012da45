// The recurrent layers, and those that go with them in nets for text.
#include <algorithm>

#include "onnx/export/exporters.h"

namespace crema::onnx {
namespace {

// h and c after one step. See layers/recurrent/lstm_kernel.h.
Names LstmStep(LayerWriter& w, const Name& gates, const Name& c_before, const Name& cont) {
  const Names parts = w.EqualParts(gates, -1, 4);
  const auto gate = [&](int i) { return w.Op("Sigmoid", {parts[i]}); };
  const Name carried = w.Op("Where", {w.AsBools(cont), w.Mul(cont, c_before), w.Float(0)});
  const Name c = w.Add(w.Mul(gate(1), carried), w.Mul(gate(0), w.Op("Tanh", {parts[3]})));
  return {w.Mul(gate(2), w.Op("Tanh", {c})), c};
}

Names LstmUnit(LayerWriter& w) {
  const Names next = LstmStep(w, w.bottom(1), w.bottom(0), w.Unsqueezed(w.bottom(2), 2));
  return {next[1], next[0]};
}

// LSTM, RNN and the forks' Lstm. See layers/recurrent/recurrence.h.
class RecurrenceWriter {
 public:
  explicit RecurrenceWriter(LayerWriter& w)
      : w_(w),
        is_lstm_(w.settings().type() != "RNN"),
        is_exposed_(w.tops() > 1),
        has_static_(w.bottoms() - (w.tops() - 1) == 3),
        size_(w.top_shape()[2]) {
    const bool has_bias_last = w.settings().type() == "Lstm";
    bias_ = has_bias_last ? 2 : 1;
    hidden_weights_ = has_bias_last ? 1 : has_static_ ? 3 : 2;
  }

  Names Write() {
    const Name x = w_.Reshaped(w_.bottom(), w_.num_axes(), 2, w_.num_axes(), {w_.shape().count(2)});
    const bool starts_afresh = w_.bottoms() == 1 || w_.source_type(1) == "ContinuationIndicator";
    Names tops =
        starts_afresh && !has_static_ && !is_exposed_ ? Names{AsOneOperator(x)} : StepByStep(x);
    if (!is_lstm_) {
      const int output = w_.weights() - 2;
      tops[0] = w_.Op("Tanh", {w_.Add(Times(tops[0], output), w_.Weight(output + 1))});
    }
    return tops;
  }

 private:
  // x·Wᵀ
  Name Times(const Name& x, int matrix) {
    const int64_t rows = w_.weight_shape(matrix)[0], columns = w_.weight_shape(matrix)[1];
    const std::vector<float> values = w_.weight_values(matrix);
    std::vector<float> transposed(values.size());
    for (int64_t i = 0; i < rows * columns; ++i)
      transposed[i % columns * rows + i / columns] = values[i];
    return w_.Op("MatMul", {x, w_.Floats({columns, rows}, transposed)});
  }

  // Returns a weight blob in ONNX's order of gates, which has the output gate before the forget
  // gate.
  std::vector<float> InOnnxOrder(int blob) const {
    std::vector<float> values = w_.weight_values(blob);
    const int64_t gate = is_lstm_ ? std::ssize(values) / 4 : 0;
    std::swap_ranges(values.begin() + gate, values.begin() + 2 * gate, values.begin() + 2 * gate);
    return values;
  }

  // Writes ONNX's own LSTM or RNN. Those cannot reset their state midway, as `cont` may ask.
  Name AsOneOperator(const Name& x) {
    const auto matrix = [&](int blob) {
      return w_.Floats(Shape{1}.Append(w_.weight_shape(blob)), InOnnxOrder(blob));
    };
    std::vector<float> biases = InOnnxOrder(bias_);
    biases.resize(2 * biases.size());  // Appends zeros for ONNX's separate recurrent bias.
    const Name y =
        w_.Op(is_lstm_ ? "LSTM" : "RNN",
              {x, matrix(0), matrix(hidden_weights_), w_.Floats({1, std::ssize(biases)}, biases)},
              {{"hidden_size", size_}});
    return w_.Squeezed(y, 1);
  }

  // Writes a Scan. Returns h at each step, and then the last state if the layer exposes it.
  Names StepByStep(const Name& x) {
    Name gates = w_.Add(Times(x, 0), w_.Weight(bias_));
    if (has_static_) gates = w_.Add(gates, Times(w_.Op("Flatten", {w_.bottom(2)}), 2));
    const Name state_shape = w_.Joined({w_.Sizes(w_.bottom(), 1, 2), w_.Ints({size_})});
    const int arrays = is_lstm_ ? 2 : 1;
    Names first(arrays), carried;
    for (int i = 0; i < arrays; ++i) {
      if (is_exposed_) {
        first[i] = w_.Squeezed(w_.bottom(w_.bottoms() - arrays + i), 0);
        continue;
      }
      const GraphWriter::State state = w_.AddState(i == 0 ? "h" : "c", size_);
      first[i] = w_.Op("Expand", {w_.Squeezed(state.input, 0), state_shape});
      carried.push_back(state.output);
    }
    Names last = w_.Scan(first, {gates, w_.Unsqueezed(w_.bottom(1), 2)}, [&](const Names& now) {
      const Name& cont = now.back();
      const Name sum = w_.Add(now[arrays], Times(w_.Mul(cont, now[0]), hidden_weights_));
      Names next = is_lstm_ ? LstmStep(w_, sum, now[1], cont) : Names{w_.Op("Tanh", {sum})};
      next.push_back(next[0]);
      return next;
    });
    Names tops = {last.back()};
    last.pop_back();
    for (Name& array : last) array = w_.Unsqueezed(array, 0);
    w_.Rename(last, carried);
    if (is_exposed_) tops.insert(tops.end(), last.begin(), last.end());
    return tops;
  }

  LayerWriter& w_;
  bool is_lstm_, is_exposed_, has_static_;
  int64_t size_;
  int bias_, hidden_weights_;  // Indices of the layer's weight blobs.
};

Names ContinuationIndicator(LayerWriter& w) {
  w.needs_fixed_batch = true;
  std::vector<float> cont(w.top_shape().count(), 1);
  std::fill_n(cont.begin(), w.top_shape()[1], 0);
  return {w.Floats(w.top_shape(), cont)};
}

// Gives each sample's best class at each step, without the blanks and the repeats, padded with -1.
Names CtcGreedyDecoder(LayerWriter& w) {
  const proto::CTCDecoderParameter& s = w.settings().ctc_decoder_param();
  const Name blank =
      w.Float(s.blank_index() < 0 ? static_cast<double>(w.shape()[2] - 1) : s.blank_index());
  const Name best = w.Transposed(
      w.AsFloats(w.Op("ArgMax", {w.bottom()}, {{"axis", 2}, {"keepdims", 0}})), {1, 0});
  Name is_dropped = w.Op("Equal", {best, blank});
  if (s.ctc_merge_repeated()) {
    const Name before = w.Sliced(w.Op("Pad", {best, w.Ints({0, 1, 0, 0}), blank}), {1}, {0}, {-1});
    is_dropped = w.Op("Or", {is_dropped, w.Op("Equal", {best, before})});
  }
  // TopK is a stable sort, so this moves the dropped steps to the end and keeps the others' order.
  const Name order = w.Ops("TopK", {w.AsFloats(is_dropped), w.Sizes(w.bottom(), 0, 1)}, 2,
                           {{"axis", 1}, {"largest", 0}})[1];
  const Name labels = w.Op("Where", {is_dropped, w.Float(-1), best});
  return {w.Reshaped(w.Op("GatherElements", {labels, order}, {{"axis", 1}}), {0, 0, 1, 1})};
}

}  // namespace

void AddSequenceExporters(Exporters& exporters) {
  for (const char* type : {"LSTM", "Lstm", "RNN"})
    exporters[type] = [](LayerWriter& w) { return RecurrenceWriter(w).Write(); };
  exporters["ContinuationIndicator"] = ContinuationIndicator;
  exporters["CTCGreedyDecoder"] = CtcGreedyDecoder;
  exporters["LSTMUnit"] = LstmUnit;
}

}  // namespace crema::onnx
