#include "onnx/export/exporters.h"
#include "onnx/export/quantization.h"

namespace crema::onnx {
namespace {

// `array` has `rank` axes, which match the bottom's from `axis` on. Appends axes of size 1 to it,
// so that it broadcasts along the bottom's later axes.
Name Spanning(LayerWriter& w, Name array, int rank, int axis) {
  const int later = rank == 0 ? 0 : w.num_axes() - w.shape().Axis(axis) - rank;
  // OpenCV can unsqueeze only one axis at a time.
  for (const int64_t added : Range(rank, rank + later))
    array = w.Unsqueezed(array, static_cast<int>(added));
  return array;
}

// Returns the operand of a Scale or a Bias: the second bottom, or else the first weight blob.
Name Operand(LayerWriter& w, int axis) {
  return w.bottoms() == 2 ? Spanning(w, w.bottom(1), w.shape(1).num_axes(), axis)
                          : Spanning(w, w.Weight(0), w.weight_shape(0).num_axes(), axis);
}

// Returns InnerProduct's matrix, and then its bias if it has one. With `normalize`, each output's
// weights are scaled to length 1.
Names MatrixAndBias(LayerWriter& w) {
  const proto::InnerProductParameter& s = w.settings().inner_product_param();
  if (!s.normalize()) return ProductWeights(w);
  std::vector<float> values = w.weight_values(0);
  const size_t columns = w.weight_shape(0)[1];
  const auto output = [&](size_t i) { return s.transpose() ? i % columns : i / columns; };
  std::vector<double> squares(s.num_output(), 1e-6);
  for (size_t i = 0; i < values.size(); ++i) squares[output(i)] += values[i] * values[i];
  for (size_t i = 0; i < values.size(); ++i) values[i] /= std::sqrt(squares[output(i)]);
  const Name matrix = w.Floats(w.weight_shape(0), values);
  return s.bias_term() ? Names{matrix, w.Weight(1)} : Names{matrix};
}

Names InnerProduct(LayerWriter& w) {
  const proto::InnerProductParameter& s = w.settings().inner_product_param();
  const int axis = w.shape().Axis(s.axis());
  const int64_t count = w.shape().count(axis);
  const Name rows = w.Reshaped(ProductInput(w), w.num_axes(), axis, w.num_axes(),
                               axis == 0 ? Integers{1, count} : Integers{count});
  Names weights = MatrixAndBias(w);
  if (axis <= 1) {
    weights.insert(weights.begin(), rows);
    const Name y = w.Op("Gemm", weights, {{"transB", s.transpose() ? 0 : 1}});
    return {axis == 1 ? y : w.Reshaped(y, {s.num_output()})};
  }
  const Name y =
      w.Op("MatMul", {rows, s.transpose() ? weights[0] : w.Transposed(weights[0], {1, 0})});
  return {s.bias_term() ? w.Add(y, weights[1]) : y};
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
    const bool is_weighted = s.operation() == s.SUM && !s.coeff().empty();
    const Name term = w.Affine(w.bottom(i), is_weighted ? s.coeff(i) : 1, 0);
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
  const Name rows = w.Op("Gather", {w.Weight(0), w.AsInts(w.bottom())});
  return {w.weights() == 2 ? w.Op("Add", {rows, w.Weight(1)}) : rows};
}

Names SelectSamples(LayerWriter& w) {
  const Name selected = w.AsBools(w.Reshaped(w.bottom(w.tops()), {-1}));
  Names tops(w.tops());
  for (int i = 0; i < w.tops(); ++i)
    tops[i] = w.Op("Compress", {w.bottom(i), selected}, {{"axis", 0}});
  return tops;
}

Names DummyData(LayerWriter& w) {
  for (const proto::FillerParameter& filler : w.settings().dummy_data_param().data_filler())
    RequireForm(Filler(filler, "data_filler").is_constant(), "drawing values at random");
  Names tops(w.tops());
  for (int i = 0; i < w.tops(); ++i) tops[i] = w.Floats(w.top_shape(i), w.top_values(i));
  return tops;
}

}  // namespace

void AddLinearExporters(Exporters& exporters) {
  exporters["Axpy"] = Axpy;
  exporters["BatchReindex"] = [](LayerWriter& w) {
    return Names{w.Op("Gather", {w.bottom(0), w.AsInts(w.bottom(1))})};
  };
  exporters["Bias"] = [](LayerWriter& w) {
    return Names{w.Op("Add", {w.bottom(), Operand(w, w.settings().bias_param().axis())})};
  };
  exporters["DummyData"] = DummyData;
  exporters["Eltwise"] = Eltwise;
  exporters["Embed"] = Embed;
  exporters["Filter"] = SelectSamples;
  exporters["InnerProduct"] = InnerProduct;
  exporters["Parameter"] = [](LayerWriter& w) { return Names{w.Weight(0)}; };
  exporters["Reduction"] = Reduction;
  exporters["Scale"] = Scale;
}

}  // namespace crema::onnx
