// The operators that exported models compute shapes with. Most have no layer, so they are supported
// only on constants, which are folded.
#include <algorithm>
#include <cmath>

#include "onnx/import/node_reader.h"

namespace crema::onnx_import {
namespace {

Values ConstantNode(NodeReader& n) {
  if (n.has("value_int"))
    return {n.Fold({}, Type::kInteger, [&](int64_t) { return n.Int("value_int", 0); })};
  if (n.has("value_float"))
    return {n.Fold({}, Type::kReal, [&](int64_t) { return n.Float("value_float", 0); })};
  return {n.Tensor(n.has("value_ints")     ? "value_ints"
                   : n.has("value_floats") ? "value_floats"
                                           : "value")};
}

Values ConstantOfShape(NodeReader& n) {
  const Shape shape(n.integers(0));
  if (!n.has("value")) return {n.Fold(shape, Type::kReal, [](int64_t) { return 0; })};
  const Value& value = n.Tensor("value");
  Require(value.shape.count() == 1, "its value is not one number");
  return {n.Fold(shape, value.type, [number = value[0]](int64_t) { return number; })};
}

Values ShapeNode(NodeReader& n) {
  const Shape& shape = n.input().shape;
  const int64_t axes = shape.num_axes();
  const auto place = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + axes : at, 0, axes);
  };
  const int64_t first = place(n.Int("start", 0)), last = std::max(place(n.Int("end", axes)), first);
  return {n.Fold({last - first}, Type::kInteger, [&](int64_t i) { return shape[first + i]; })};
}

Values RangeNode(NodeReader& n) {
  n.Ignore("stash_type");
  const Type type = n.input(2).type;
  const double first = n.scalar(0, 0), step = n.scalar(2, 1);
  const int64_t count = std::max<int64_t>(Saturated(std::ceil((n.scalar(1, 0) - first) / step)), 0);
  return {n.Fold({count}, type, [&](int64_t i) { return first + static_cast<double>(i) * step; })};
}

Values CastTo(NodeReader& n, Type type) {
  n.Ignore("saturate");  // This and round_mode matter only for 8-bit floats.
  n.Ignore("round_mode");
  Require(type != Type::kOther, "the data type that it gives is not supported");
  const Value& x = n.input();
  if (x.type == type) return {x};
  if (x.is_constant()) return {n.Fold(x.shape, type, [&](int64_t i) { return x[i]; })};
  Require(type != Type::kBool && x.type != Type::kIndex, "no layer rounds values");
  return n.Give(x.blob, x.type == Type::kReal ? Type::kIndex : type);
}

Values Cast(NodeReader& n) {
  constexpr int64_t kInt32 = 6, kInt64 = 7;
  const int64_t to = n.Int("to", 0);
  Require(TypeOf(to) != Type::kInteger || to == kInt32 || to == kInt64,
          "the integers that it gives may wrap around");
  return CastTo(n, TypeOf(to));
}

Values Mod(NodeReader& n) {
  const bool follows_dividend = n.Int("fmod", 0) != 0;
  return {n.Fold(n.input(0), n.input(1), n.input(0).type, [&](double a, double b) {
    const double rest = std::fmod(a, b);
    return follows_dividend || rest == 0 || (rest < 0) == (b < 0) ? rest : rest + b;
  })};
}

Values Where(NodeReader& n) {
  const Shape shape = simplify::BroadcastShape(
      simplify::BroadcastShape(n.input(0).shape, n.input(1).shape), n.input(2).shape);
  const Value condition = n.Expanded(n.input(0), shape), a = n.Expanded(n.input(1), shape),
              b = n.Expanded(n.input(2), shape);
  return {n.Fold(shape, a.type, [&](int64_t i) { return condition[i] != 0 ? a[i] : b[i]; })};
}

// Supports only a constant list, which is how a model computes the element count of a shape.
Values ReduceProd(NodeReader& n) {
  const Value& x = n.input();
  const bool is_whole = n.Int("noop_with_empty_axes", 0) == 0;
  AxesOf(x.shape, n.List("axes", 1));
  Require(x.shape.num_axes() == 1 && is_whole, "its input is not a list");
  double product = 1;
  for (int64_t i = 0; i < x.shape[0]; ++i) product *= x[i];
  return {n.Fold(n.Int("keepdims", 1) != 0 ? Shape{1} : Shape(), x.type,
                 [&](int64_t) { return product; })};
}

}  // namespace

void AddConstantImporters(Importers& importers) {
  const auto add_unary = [&](const char* type, double (*function)(double)) {
    importers[type] = {
        0, [=](NodeReader& n) {
          const Value& x = n.input();
          return Values{n.Fold(x.shape, x.type, [&](int64_t i) { return function(x[i]); })};
        }};
  };
  add_unary("Ceil", [](double x) { return std::ceil(x); });
  add_unary("Floor", [](double x) { return std::floor(x); });
  add_unary("Not", [](double x) { return x == 0 ? 1.0 : 0.0; });
  add_unary("Round", [](double x) { return std::nearbyint(x); });

  const auto add_test = [&](const char* type, const std::function<double(double, double)>& test) {
    importers[type] = {0, [=](NodeReader& n) {
                         return Values{n.Fold(n.input(0), n.input(1), Type::kBool, test)};
                       }};
  };
  add_test("And", std::logical_and<>());
  add_test("Equal", std::equal_to<>());
  add_test("Greater", std::greater<>());
  add_test("GreaterOrEqual", std::greater_equal<>());
  add_test("Less", std::less<>());
  add_test("LessOrEqual", std::less_equal<>());
  add_test("Or", std::logical_or<>());

  importers["Cast"] = {1, Cast};
  importers["CastLike"] = {
      2, [](NodeReader& n) {
        return CastTo(n, n.input(1).type == Type::kIndex ? Type::kInteger : n.input(1).type);
      }};
  importers["Constant"] = {0, ConstantNode};
  importers["ConstantOfShape"] = {0, ConstantOfShape};
  importers["Mod"] = {0, Mod};
  importers["Range"] = {0, RangeNode};
  importers["ReduceProd"] = {0, ReduceProd};
  importers["Shape"] = {1, ShapeNode};
  importers["Size"] = {
      1, [](NodeReader& n) {
        return Values{n.Fold({}, Type::kInteger, [&](int64_t) { return n.input().shape.count(); })};
      }};
  importers["Where"] = {0, Where};
}

}  // namespace crema::onnx_import
