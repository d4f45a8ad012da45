#include <algorithm>
#include <cfloat>
#include <cmath>

#include "onnx/import/node_reader.h"

namespace crema::onnx_import {
namespace {

using simplify::Power;

Value Raised(NodeReader& n, const Value& x, double scale, double power) {
  if (x.is_constant())
    return n.Fold(x.shape, x.type, [&](int64_t i) { return std::pow(scale * x[i], power); });
  Require(x.type == Type::kReal, "its input is not floating-point");
  return n.OfBlob(Power(n.draft, x.blob, scale, 0, power));
}

Value Combine(NodeReader& n, Combination how, Value a, Value b) {
  Require(a.type == b.type, "its inputs differ in type");
  if (a.is_constant()) std::swap(a, b);
  if (a.is_constant()) {
    return n.Fold(a, b, a.type, [&](double p, double q) {
      return how == Combination::kSum       ? p + q
             : how == Combination::kProduct ? p * q
                                            : std::max(p, q);
    });
  }
  Require(a.type == Type::kReal, "its inputs are not floating-point");
  if (!b.is_constant()) return n.OfBlob(Combined(n.draft, how, a.blob, b.blob));
  if (how != Combination::kMax) return n.OfBlob(Combined(n.draft, how, a.blob, {b.shape, b.reals}));
  if (b.shape.count() == 1) {
    const int x = n.Expanded(a, simplify::BroadcastShape(a.shape, b.shape)).blob;
    return n.OfBlob(n.draft.Add("Clip", {x}, {{"min", b[0]}, {"max", FLT_MAX}}));
  }
  // Adding the constant to 0·a broadcasts it to a's shape, whatever the batch size.
  const int floor =
      Combined(n.draft, Combination::kSum, Power(n.draft, a.blob, 0, 0), {b.shape, b.reals});
  return n.OfBlob(Combined(n.draft, how, a.blob, floor));
}

// Combines all the inputs. Each input and the result are multiplied by `sign`, so that -1 turns a
// maximum into a minimum.
Value CombineAll(NodeReader& n, Combination how, double sign = 1) {
  const auto term = [&](const Value& x) { return sign == 1 ? x : Raised(n, x, sign, 1); };
  Value y = term(n.input(0));
  for (int i = 1; i < n.inputs(); ++i) y = Combine(n, how, y, term(n.input(i)));
  return term(y);
}

Values Mul(NodeReader& n) {
  // Exporters write SiLU as x·sigmoid(x).
  for (const int i : {0, 1}) {
    const Operator* sigmoid = n.source(i, "Sigmoid");
    if (!sigmoid || n.inputs() != 2 || sigmoid->inputs[0] != n.input_name(1 - i)) continue;
    n.IgnoreInput(i);
    return n.Give(n.draft.Add("Swish", {n.blob(1 - i)}));
  }
  return {CombineAll(n, Combination::kProduct)};
}

Values Div(NodeReader& n) {
  const Value &a = n.input(0), &b = n.input(1);
  if (a.is_constant() && b.is_constant()) return {n.Fold(a, b, a.type, std::divides<>())};
  return {Combine(n, Combination::kProduct, n.real(0), Raised(n, n.real(1), 1, -1))};
}

Values Pow(NodeReader& n) {
  const Value &x = n.input(0), &power = n.input(1);
  if (x.is_constant())
    return {n.Fold(x, power, x.type, [](double a, double b) { return std::pow(a, b); })};
  const Value y = Raised(n, x, 1, n.scalar(1, 1));
  return {n.Expanded(y, simplify::BroadcastShape(x.shape, power.shape))};
}

// Adds an InnerProduct, x·matrixᵀ + bias, along x's last axis. `matrix` is (outputs, inputs), as
// Caffe stores it.
int Product(NodeReader& n, int x, const Array& matrix, std::optional<Array> bias) {
  const int axis = n.draft.shape(x).Axis(-1);
  n.draft.NoteWorkAlong(x, axis);
  const Fields fields = {{"num_output", matrix.shape[0]},
                         {"bias_term", bias.has_value()},
                         {"axis", axis},
                         {"weight_filler.type", "xavier"}};
  std::vector<Array> weights = {matrix};
  if (bias) weights.push_back(std::move(*bias));
  return n.draft.Add("InnerProduct", {x}, fields, weights, Learning::kLearned);
}

Values Gemm(NodeReader& n) {
  Value a = n.real(0), b = n.real(1);
  Require(a.shape.num_axes() == 2 && b.shape.num_axes() == 2, "its inputs are not matrices");
  n.Ignore("broadcast");
  if (n.Int("transA", 0) != 0) a = n.Permuted(a, {1, 0});
  if (n.Int("transB", 0) == 0) b = n.Permuted(b, {1, 0});
  const double alpha = n.Float("alpha", 1), beta = n.Float("beta", 1);
  if (alpha != 1) b = Raised(n, b, alpha, 1);
  if (!n.has_input(2)) return n.Give(Product(n, n.BlobOf(a), {b.shape, b.reals}, {}));
  const Value c = Raised(n, n.real(2), beta, 1);
  const Shape row{1, b.shape[0]};
  if (simplify::BroadcastShape(c.shape, row) != row)
    return {Combine(n, Combination::kSum, n.OfBlob(Product(n, n.BlobOf(a), {b.shape, b.reals}, {})),
                    c)};
  return n.Give(
      Product(n, n.BlobOf(a), {b.shape, b.reals}, Array{{row[1]}, n.Expanded(c, row).reals}));
}

Values MatMul(NodeReader& n) {
  Require(n.real(1).shape.num_axes() == 2, "its second input is not one matrix");
  const Value matrix = n.Permuted(n.real(1), {1, 0});
  return n.Give(Product(n, n.blob(), {matrix.shape, matrix.reals}, {}));
}

}  // namespace

void AddArithmeticImporters(Importers& importers) {
  const auto add_layer = [&](const char* type, const char* layer, double (*function)(double)) {
    importers[type] = {
        1, [=](NodeReader& n) -> Values {
          const Value& x = n.input();
          if (!x.is_constant()) return n.Give(n.draft.Add(layer, {n.blob()}));
          return {n.Fold(x.shape, x.type, [&](int64_t i) { return function(x[i]); })};
        }};
  };
  add_layer("Abs", "AbsVal", [](double x) { return std::abs(x); });
  add_layer("Exp", "Exp", [](double x) { return std::exp(x); });
  add_layer("Log", "Log", [](double x) { return std::log(x); });

  const auto add_power = [&](const char* type, double scale, double power) {
    importers[type] = {1,
                       [=](NodeReader& n) { return Values{Raised(n, n.input(), scale, power)}; }};
  };
  add_power("Neg", -1, 1);
  add_power("Reciprocal", 1, -1);
  add_power("Sqrt", 1, 0.5);

  const auto add_all = [&](const char* type, Combination how, double sign) {
    importers[type] = {Importer::kAll,
                       [=](NodeReader& n) { return Values{CombineAll(n, how, sign)}; }};
  };
  add_all("Add", Combination::kSum, 1);
  add_all("Sum", Combination::kSum, 1);
  add_all("Max", Combination::kMax, 1);
  add_all("Min", Combination::kMax, -1);

  importers["Mean"] = {
      Importer::kAll, [](NodeReader& n) {
        return Values{Raised(n, CombineAll(n, Combination::kSum), 1.0 / n.inputs(), 1)};
      }};
  importers["Sub"] = {
      2, [](NodeReader& n) {
        return Values{Combine(n, Combination::kSum, n.input(0), Raised(n, n.input(1), -1, 1))};
      }};
  importers["Mul"] = {2, Mul};
  importers["Div"] = {2, Div};
  importers["Pow"] = {1, Pow};
  importers["Gemm"] = {1, Gemm};
  importers["MatMul"] = {1, MatMul};
}

}  // namespace crema::onnx_import
