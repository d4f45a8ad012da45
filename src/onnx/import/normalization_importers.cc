// Normalizations, and the reductions that most of them are built of.
#include <algorithm>

#include "onnx/import/node_reader.h"

namespace crema::onnx_import {
namespace {

using simplify::Power;

int Minus(Draft& draft, int a, int b) {
  return Combined(draft, Combination::kSum, a, Power(draft, b, -1, 0));
}

// (x − mean) / √(variance + epsilon), over the axes from `first` on. An MVN layer would not do,
// because it adds its eps outside the root.
int Standardized(NodeReader& n, int x, int first) {
  n.Ignore("stash_type");
  Draft& draft = n.draft;
  const Integers axes = Sequence(first, draft.shape(x).num_axes() - first);
  const int centred = Minus(draft, x, Reduced(draft, Reduction::kMean, x, axes));
  const int variance = Reduced(draft, Reduction::kMean, Power(draft, centred, 1, 0, 2), axes);
  return Combined(draft, Combination::kProduct, centred,
                  Power(draft, variance, 1, n.Float("epsilon", 1e-5f), -0.5));
}

// Inputs 1 and 2 are a scale and a bias for each channel.
Values ScaledByChannel(NodeReader& n, int x) {
  return n.Give(n.draft.Add("Scale", {x}, {{"bias_term", true}}, {n.array(1), n.array(2)},
                            Learning::kLearned));
}

Values BatchNormalization(NodeReader& n) {
  n.Ignore("is_test");
  Require(n.Int("training_mode", 0) == 0 && n.outputs() == 1, "it takes the batch's statistics");
  Require(n.Int("spatial", 1) != 0, "it has statistics for each pixel");
  const double eps = n.Float("epsilon", 1e-5f);
  const Array variance = n.array(4);
  Require(std::ranges::none_of(*variance.values, [&](float value) { return value + eps < 0; }),
          "a variance is negative");
  // Caffe stores running sums and their count. The count is set to its limit in long training, so
  // that a new batch has a weight of 1 − momentum, as in ONNX.
  const double momentum = n.Float("momentum", 0.9f), count = momentum < 1 ? 1 / (1 - momentum) : 1;
  const auto summed = [&](const Array& mean) {
    return Array::Generate(mean.shape, [&](int64_t i) { return mean[i] * count; });
  };
  const Fields fields = {{"eps", eps}, {"moving_average_fraction", momentum}};
  return ScaledByChannel(
      n, n.draft.Add("BatchNorm", {n.blob()}, fields,
                     {summed(n.array(3)), summed(variance), Array::Filled({1}, count)},
                     Learning::kLearned));
}

Values GroupNormalization(NodeReader& n) {
  const Value& x = n.real();
  const int64_t groups = n.Int("num_groups", 0);
  Require(x.shape.num_axes() > 1 && groups > 0 && x.shape[1] % groups == 0,
          "num_groups does not divide its channels");
  const int batch = n.batch_axis(x);
  const int grouped =
      n.BlobOf(n.Reshaped(x, {x.shape[0], groups, x.shape.count(1) / groups}, std::min(batch, 2)));
  return ScaledByChannel(n, Reshaped(n.draft, Standardized(n, grouped, 2), x.shape, batch));
}

Values LayerNormalization(NodeReader& n) {
  const int y = Combined(n.draft, Combination::kProduct, Standardized(n, n.blob(), n.Axis(-1)),
                         n.array(1), Learning::kLearned);
  return n.Give(
      n.has_input(2) ? Combined(n.draft, Combination::kSum, y, n.array(2), Learning::kLearned) : y);
}

Values Lrn(NodeReader& n) {
  return n.Give(n.draft.Add("LRN", {n.images()},
                            {{"local_size", n.Int("size", 0)},
                             {"alpha", n.Float("alpha", 1e-4f)},
                             {"beta", n.Float("beta", 0.75)},
                             {"k", n.Float("bias", 1)}}));
}

// Before opset 13, Softmax and LogSoftmax work over the axis and all later ones together.
Integers SoftmaxAxes(NodeReader& n) {
  const int axis = n.Axis(n.opset() < 13 ? 1 : -1);
  return Sequence(axis, n.opset() < 13 ? n.input().shape.num_axes() - axis : 1);
}

Values Softmax(NodeReader& n) {
  const Integers axes = SoftmaxAxes(n);
  const int x = n.blob(), axis = static_cast<int>(axes[0]);
  const Shape shape = n.draft.shape(x);
  for (const int64_t each : axes) n.draft.NoteWorkAlong(x, static_cast<int>(each));
  const bool is_one_axis = axes.size() == 1 || shape.count(axis + 1) == 1;
  const int y = n.draft.Add("Softmax", {is_one_axis ? x : Grouped(n.draft, x, {axis})},
                            axis == 1 ? Fields() : Fields{{"axis", is_one_axis ? axis : 1}});
  return n.Give(Reshaped(n.draft, y, shape, n.draft.batch_axis(x)));
}

// Uses log-sum-exp, because the logarithm of a Softmax would be −∞ for a very small probability.
Values LogSoftmax(NodeReader& n) {
  const Integers axes = SoftmaxAxes(n);
  Draft& draft = n.draft;
  const int x = n.blob(), shifted = Minus(draft, x, Reduced(draft, Reduction::kMax, x, axes));
  const int sum = Reduced(draft, Reduction::kSum, draft.Add("Exp", {shifted}), axes);
  return n.Give(Minus(draft, shifted, draft.Add("Log", {sum})));
}

using Reducer = int (*)(Draft&, int, const Integers&);

Values ReduceNode(NodeReader& n, Reducer reduce) {
  const int x = n.blob();
  const Shape shape = n.draft.shape(x);
  Integers axes = AxesOf(shape, n.List("axes", 1));
  if (n.Int("noop_with_empty_axes", 0) == 0 && axes.empty()) axes = Sequence(0, shape.num_axes());
  std::ranges::sort(axes);
  const Value y = n.OfBlob(reduce(n.draft, x, axes));
  return {n.Int("keepdims", 1) != 0 ? y : n.Squeezed(y, axes)};
}

int SumOfSquares(Draft& draft, int x, const Integers& axes) {
  return Reduced(draft, Reduction::kSum, Power(draft, x, 1, 0, 2), axes);
}

// Caffe's ArgMax picks the last of equal values, and ONNX's by default the first.
Values ArgMax(NodeReader& n) {
  const int axis = n.Axis(0);
  const int64_t size = n.input().shape[axis];
  Require(size <= 1 << 24, "a float cannot hold its indices");
  const bool reverses = n.Int("select_last_index", 0) == 0;
  int x = Power(n.draft, n.blob(), n.type() == "ArgMin" ? -1 : 1, 0);
  n.draft.NoteWorkAlong(x, axis);
  if (reverses) x = n.draft.Add("Reverse", {x}, {{"axis", axis}});
  x = n.draft.Add("ArgMax", {x}, {{"axis", axis}});
  if (reverses) x = Power(n.draft, x, -1, static_cast<double>(size - 1));
  const Value y = n.OfBlob(x, Type::kInteger);
  return {n.Int("keepdims", 1) != 0 ? y : n.Squeezed(y, {axis})};
}

}  // namespace

void AddNormalizationImporters(Importers& importers) {
  const auto add_reduction = [&](const char* type, Reducer reduce) {
    importers[type] = {1, [=](NodeReader& n) { return ReduceNode(n, reduce); }};
  };
  add_reduction("ReduceL1", [](Draft& draft, int x, const Integers& axes) {
    return Reduced(draft, Reduction::kSum, draft.Add("AbsVal", {x}), axes);
  });
  add_reduction("ReduceL2", [](Draft& draft, int x, const Integers& axes) {
    // The shift gives a vector of zeros the gradient 0, as in PyTorch, in place of 0 / 0.
    return Power(draft, SumOfSquares(draft, x, axes), 1, 1e-30, 0.5);
  });
  add_reduction("ReduceMax", [](Draft& draft, int x, const Integers& axes) {
    return Reduced(draft, Reduction::kMax, x, axes);
  });
  add_reduction("ReduceMean", [](Draft& draft, int x, const Integers& axes) {
    return Reduced(draft, Reduction::kMean, x, axes);
  });
  add_reduction("ReduceMin", [](Draft& draft, int x, const Integers& axes) {
    return Power(draft, Reduced(draft, Reduction::kMax, Power(draft, x, -1, 0), axes), -1, 0);
  });
  add_reduction("ReduceSum", [](Draft& draft, int x, const Integers& axes) {
    return Reduced(draft, Reduction::kSum, x, axes);
  });
  add_reduction("ReduceSumSquare", SumOfSquares);

  importers["ArgMax"] = importers["ArgMin"] = {1, ArgMax};
  importers["BatchNormalization"] = {1, BatchNormalization};
  importers["GroupNormalization"] = {1, GroupNormalization};
  importers["InstanceNormalization"] = {
      1, [](NodeReader& n) { return ScaledByChannel(n, Standardized(n, n.images(), 2)); }};
  importers["LayerNormalization"] = {1, LayerNormalization};
  importers["LogSoftmax"] = {1, LogSoftmax};
  importers["LRN"] = {1, Lrn};
  importers["Softmax"] = {1, Softmax};
}

}  // namespace crema::onnx_import
