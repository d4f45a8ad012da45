#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "onnx/import/node_reader.h"

namespace crema::onnx_import {
namespace {

using simplify::Power;

int Times(Draft& draft, int a, int b) { return Combined(draft, Combination::kProduct, a, b); }

int Clipped(Draft& draft, int x, double least, double most) {
  Require(!std::isnan(least) && !std::isnan(most), "a bound is not a number");
  most = std::min<double>(most, FLT_MAX);
  least = std::min(std::max<double>(least, -FLT_MAX), most);
  if (least == 0 && (most == 6 || most == FLT_MAX))
    return draft.Add(most == 6 ? "ReLU6" : "ReLU", {x});
  return draft.Add("Clip", {x}, {{"min", least}, {"max", most}});
}

// The input may be a constant, because exported models also clip sizes as they compute a padding.
Values Clip(NodeReader& n) {
  const double least = n.scalar(1, n.Float("min", -FLT_MAX)),
               most = n.scalar(2, n.Float("max", FLT_MAX));
  const Value& x = n.input();
  if (!x.is_constant()) return n.Give(Clipped(n.draft, n.blob(), least, most));
  return {
      n.Fold(x.shape, x.type, [&](int64_t i) { return std::min(std::max(x[i], least), most); })};
}

int HardSigmoid(Draft& draft, int x, double alpha, double beta) {
  return Clipped(draft, Power(draft, x, alpha, beta), 0, 1);
}

// tanh(x·(c[0] + c[1]·x² + c[2]·x⁴ + ...)), by Horner's rule.
int TanhOfOddPolynomial(Draft& draft, int x, std::span<const double> c) {
  const int square = Power(draft, x, 1, 0, 2);
  int sum = Power(draft, square, c.back(), c[c.size() - 2]);
  for (auto i = std::ssize(c) - 3; i >= 0; --i)
    sum = Power(draft, Times(draft, sum, square), 1, c[i]);
  return draft.Add("TanH", {Times(draft, sum, x)});
}

// No layer computes erf, so it is approximated by tanh of an odd polynomial. These coefficients are
// a minimax fit, within 6e-8 of erf everywhere.
int Erf(Draft& draft, int x) {
  constexpr std::array kFit = {1.1283797,     0.102765478,    -1.84382909e-4, -6.25720306e-4,
                               8.97128994e-5, -5.98574707e-6, 1.58963758e-7};
  return TanhOfOddPolynomial(draft, x, kFit);
}

int Gelu(NodeReader& n, int x) {
  const std::string approximate = n.String("approximate", "none");
  Require(approximate == "none" || approximate == "tanh", "approximate is ", Quoted(approximate));
  const double root = std::sqrt(2 / std::numbers::pi);
  const int sign = approximate == "tanh"
                       ? TanhOfOddPolynomial(n.draft, x, std::array{root, 0.044715 * root})
                       : Erf(n.draft, Power(n.draft, x, 1 / std::numbers::sqrt2, 0));
  return Times(n.draft, x, Power(n.draft, sign, 0.5, 0.5));
}

int PRelu(NodeReader& n, int x) {
  const Shape shape = n.draft.shape(x);
  const Array slope = n.array(1);
  Require(simplify::BroadcastShape(shape, slope.shape) == shape, "its slopes are too many");
  const int64_t count = slope.shape.count();
  if (shape.num_axes() > 1 && count == 1)
    return n.draft.Add("PReLU", {x}, {{"channel_shared", true}}, {{{}, slope.values}},
                       Learning::kLearned);
  if (shape.num_axes() > 1 && simplify::WithAxes(slope.shape, shape.num_axes())[1] == count)
    return n.draft.Add("PReLU", {x}, {}, {{{count}, slope.values}}, Learning::kLearned);
  // relu(x) − slope·relu(−x)
  const int below = n.draft.Add("ReLU", {Power(n.draft, x, -1, 0)});
  const int sloped = Combined(n.draft, Combination::kProduct, below, slope, Learning::kLearned);
  return n.draft.Add("Eltwise", {n.draft.Add("ReLU", {x}), sloped}, {{"coeff", Integers{1, -1}}});
}

// Dropout does nothing in inference, but the layer is kept for fine-tuning.
int Dropout(NodeReader& n, int x) {
  n.Ignore("seed");
  n.Ignore("is_test");
  const double ratio = n.scalar(1, n.Float("ratio", 0.5));
  Require(n.scalar(2, 0) == 0 || ratio == 0, "it drops values at random");
  return ratio == 0 ? x : n.draft.Add("Dropout", {x}, {{"dropout_ratio", ratio}});
}

}  // namespace

void AddActivationImporters(Importers& importers) {
  const auto add = [&](const char* type, int (*form)(NodeReader&, int)) {
    importers[type] = {1, [form](NodeReader& n) { return n.Give(form(n, n.blob())); }};
  };
  for (const auto& [type, layer] : {std::pair{"Relu", "ReLU"},
                                    {"Sigmoid", "Sigmoid"},
                                    {"Softplus", "BNLL"},
                                    {"Tanh", "TanH"}}) {
    importers[type] = {
        1, [layer = layer](NodeReader& n) { return n.Give(n.draft.Add(layer, {n.blob()})); }};
  }
  add("Celu", [](NodeReader& n, int x) {
    const double alpha = n.Float("alpha", 1);
    Require(alpha > 0, "alpha is not positive");
    return Power(n.draft, n.draft.Add("ELU", {Power(n.draft, x, 1 / alpha, 0)}), alpha, 0);
  });
  importers["Clip"] = {1, Clip};
  add("Dropout", Dropout);
  add("Elu", [](NodeReader& n, int x) {
    return n.draft.Add("ELU", {x}, {{"alpha", n.Float("alpha", 1)}});
  });
  add("Erf", [](NodeReader& n, int x) { return Erf(n.draft, x); });
  add("Gelu", Gelu);
  add("HardSigmoid", [](NodeReader& n, int x) {
    return HardSigmoid(n.draft, x, n.Float("alpha", 0.2f), n.Float("beta", 0.5));
  });
  add("HardSwish", [](NodeReader& n, int x) {
    return Times(n.draft, x, HardSigmoid(n.draft, x, 1.0 / 6, 0.5));
  });
  add("LeakyRelu", [](NodeReader& n, int x) {
    return n.draft.Add("ReLU", {x}, {{"negative_slope", n.Float("alpha", 0.01f)}});
  });
  add("Mish", [](NodeReader& n, int x) {
    return Times(n.draft, x, n.draft.Add("TanH", {n.draft.Add("BNLL", {x})}));
  });
  add("PRelu", PRelu);
  add("Selu", [](NodeReader& n, int x) {
    const int y = n.draft.Add("ELU", {x}, {{"alpha", n.Float("alpha", 1.67326324f)}});
    return Power(n.draft, y, n.Float("gamma", 1.05070099f), 0);
  });
  add("Softsign", [](NodeReader& n, int x) {
    return Times(n.draft, x, Power(n.draft, n.draft.Add("AbsVal", {x}), 1, 1, -1));
  });
  add("Swish", [](NodeReader& n, int x) {
    return n.draft.Add("Swish", {x}, {{"beta", n.Float("alpha", 1)}});
  });
}

}  // namespace crema::onnx_import
