#include "onnx/export/exporters.h"

namespace crema::onnx {
namespace {

Name Indices(LayerWriter& w, const Name& x) {
  return w.Op("Cast", {x}, {{"to", int64_t{TensorProto::INT64}}});
}

// Gives an array that spans some axes from `axis` the ones that let it repeat along the later axes.
Name Spanning(LayerWriter& w, Name array, int rank, int axis) {
  const int later = rank == 0 ? 0 : w.num_axes() - w.shape().Axis(axis) - rank;
  // OpenCV adds one axis at a time.
  for (const int64_t added : Range(rank, rank + later))
    array = w.Op("Unsqueeze", {array, w.Ints({added})});
  return array;
}

// The second bottom, or else the first weight blob.
Name Operand(LayerWriter& w, int axis) {
  return w.bottoms() == 2 ? Spanning(w, w.bottom(1), w.shape(1).num_axes(), axis)
                          : Spanning(w, w.Weight(0), w.weight_shape(0).num_axes(), axis);
}

// InnerProduct's weights, as it applies them.
Name Matrix(LayerWriter& w) {
  const proto::InnerProductParameter& s = w.settings().inner_product_param();
  if (!s.normalize()) return w.Weight(0);
  std::vector<float> values = w.weight_values(0);
  const size_t columns = w.weight_shape(0)[1];
  const auto output = [&](size_t i) { return s.transpose() ? i % columns : i / columns; };
  std::vector<double> squares(s.num_output(), 1e-6);
  for (size_t i = 0; i < values.size(); ++i) squares[output(i)] += values[i] * values[i];
  for (size_t i = 0; i < values.size(); ++i) values[i] /= std::sqrt(squares[output(i)]);
  return w.Floats(w.weight_shape(0), values);
}

Names InnerProduct(LayerWriter& w) {
  const proto::InnerProductParameter& s = w.settings().inner_product_param();
  const int axis = w.shape().Axis(s.axis());
  const int64_t count = w.shape().count(axis);
  const Name rows = w.Reshaped(w.bottom(), w.num_axes(), axis, w.num_axes(),
                               axis == 0 ? Integers{1, count} : Integers{count});
  if (axis <= 1) {
    Names inputs = {rows, Matrix(w)};
    if (s.bias_term()) inputs.push_back(w.Weight(1));
    const Name y = w.Op("Gemm", inputs, {{"transB", s.transpose() ? 0 : 1}});
    return {axis == 1 ? y : w.Op("Reshape", {y, w.Ints({s.num_output()})})};
  }
  const Name weights =
      s.transpose() ? Matrix(w) : w.Op("Transpose", {Matrix(w)}, {{"perm", Integers{1, 0}}});
  const Name y = w.Op("MatMul", {rows, weights});
  return {s.bias_term() ? w.Op("Add", {y, w.Weight(1)}) : y};
}

Names Scale(LayerWriter& w) {
  const proto::ScaleParameter& s = w.settings().scale_param();
  const Name y = w.Op("Mul", {w.bottom(), Operand(w, s.axis())});
  if (!s.bias_term()) return {y};
  const int bias = w.weights() - 1;
  return {w.Op("Add", {y, Spanning(w, w.Weight(bias), w.weight_shape(bias).num_axes(), s.axis())})};
}

Names Eltwise(LayerWriter& w) {
  const proto::EltwiseParameter& s = w.settings().eltwise_param();
  const char* op = s.operation() == s.SUM ? "Add" : s.operation() == s.PROD ? "Mul" : "Max";
  Name y;
  for (int i = 0; i < w.bottoms(); ++i) {
    const Name term = w.Affine(w.bottom(i), s.coeff().empty() ? 1 : s.coeff(i), 0);
    y = i == 0 ? term : w.Op(op, {y, term});
  }
  return {y};
}

Names Axpy(LayerWriter& w) {
  const Name a = w.Reshaped(w.bottom(0), w.num_axes(), 2, w.num_axes(),
                            Integers(w.shape(1).num_axes() - 2, 1));
  return {w.Op("Add", {w.Op("Mul", {a, w.bottom(1)}), w.bottom(2)})};
}

Names Reduction(LayerWriter& w) {
  const proto::ReductionParameter& s = w.settings().reduction_param();
  const Integers axes = Range(w.shape().Axis(s.axis()), w.num_axes());
  const Name terms = s.operation() == s.ASUM    ? w.Op("Abs", {w.bottom()})
                     : s.operation() == s.SUMSQ ? w.Op("Mul", {w.bottom(), w.bottom()})
                                                : w.bottom();
  const Name y = w.Reduced(s.operation() == s.MEAN ? "ReduceMean" : "ReduceSum", terms, axes,
                           /*keeps_axes=*/false);
  return {w.Affine(y, s.coeff(), 0)};
}

Names Embed(LayerWriter& w) {
  const Name rows = w.Op("Gather", {w.Weight(0), Indices(w, w.bottom())});
  return {w.weights() == 2 ? w.Op("Add", {rows, w.Weight(1)}) : rows};
}

// The forks' Lstm, which starts afresh in each batch.
Names Lstm(LayerWriter& w) {
  RequireForm(w.bottoms() == 1, "a state that passes between batches");
  const int64_t size = w.top_shape()[2];
  // ONNX has the output gate before the forget gate.
  const auto gates = [&](int i) {
    std::vector<float> values = w.weight_values(i);
    const auto gate = std::ssize(values) / 4;
    std::swap_ranges(values.begin() + gate, values.begin() + 2 * gate, values.begin() + 2 * gate);
    return values;
  };
  std::vector<float> biases = gates(2);
  biases.resize(8 * size);
  const Name y = w.Op(
      "LSTM",
      {w.Reshaped(w.bottom(), w.num_axes(), 2, w.num_axes(), {w.shape().count(2)}),
       w.Floats(Shape{1}.Append(w.weight_shape(0)), gates(0)),
       w.Floats(Shape{1}.Append(w.weight_shape(1)), gates(1)), w.Floats({1, 8 * size}, biases)},
      {{"hidden_size", size}});
  return {w.Op("Squeeze", {y, w.Ints({1})})};
}

}  // namespace

void AddLinearExporters(Exporters& exporters) {
  exporters["Axpy"] = Axpy;
  exporters["BatchReindex"] = [](LayerWriter& w) {
    return Names{w.Op("Gather", {w.bottom(0), Indices(w, w.bottom(1))})};
  };
  exporters["Bias"] = [](LayerWriter& w) {
    return Names{w.Op("Add", {w.bottom(), Operand(w, w.settings().bias_param().axis())})};
  };
  exporters["Eltwise"] = Eltwise;
  exporters["Embed"] = Embed;
  exporters["InnerProduct"] = InnerProduct;
  exporters["Lstm"] = Lstm;
  exporters["Parameter"] = [](LayerWriter& w) { return Names{w.Weight(0)}; };
  exporters["Reduction"] = Reduction;
  exporters["Scale"] = Scale;
}

}  // namespace crema::onnx
