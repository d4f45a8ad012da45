// The operators that rearrange all of their input.
#include <algorithm>

#include "onnx/import/node_reader.h"

namespace crema::onnx_import {
namespace {

// Guesses which axis of `shape` holds the batch after x is reshaped, since a file that was made for
// one batch size does not say. It is the first axis that begins where x's batch axis does and is
// larger than 1. With a single sample, a size of 1 will do too.
int BatchAxisIn(const Shape& shape, const Value& x, int batch, int64_t samples) {
  if (batch == Draft::kNoBatch) return batch;
  const int64_t outer = x.shape.count(0, batch);
  for (int axis = 0; axis < shape.num_axes(); ++axis) {
    if (shape.count(0, axis) == outer && (shape[axis] > 1 || samples == 1)) return axis;
  }
  return Draft::kNoBatch;
}

Values Reshape(NodeReader& n) {
  const Value& x = n.input();
  Integers sizes = n.List("shape", 1);
  const bool copies_zeros = n.Int("allowzero", 0) == 0;
  std::optional<int> inferred;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] == 0 && copies_zeros) sizes[axis] = x.shape[x.shape.Axis(axis)];
    if (sizes[axis] != -1 || inferred) continue;
    inferred = axis;
    sizes[axis] = 1;
  }
  Shape shape(sizes);
  if (inferred && shape.count() > 0) shape = shape.With(*inferred, x.shape.count() / shape.count());
  int batch = BatchAxisIn(shape, x, n.batch_axis(x), n.draft.batch_size());
  if (batch == Draft::kNoBatch && inferred) {
    // The batch is spread over several axes, or is the inner part of one.
    n.draft.mixes_samples |= n.batch_axis(x) != Draft::kNoBatch;
    batch = *inferred;
  }
  return {n.Reshaped(x, shape, batch)};
}

// Recognises ShuffleNet's shuffle, which splits the channels into two axes, transposes those, and
// merges them again.
std::optional<int> AsChannelShuffle(NodeReader& n, const Shape& shape) {
  const Operator* transpose = n.source(0, "Transpose");
  if (!transpose || shape.num_axes() != 4 || !transpose->attributes.contains("perm")) return {};
  const Value& split = n.Find(transpose->inputs[0]);
  if (split.is_constant() || n.batch_axis(split) > 0 ||
      IntegersOf(std::get<Value>(transpose->attributes.at("perm"))) != Integers{0, 2, 1, 3, 4} ||
      shape != Shape{split.shape[0], split.shape.count(1, 3), split.shape[3], split.shape[4]})
    return {};
  return n.draft.Add("ShuffleChannel", {n.Reshaped(split, shape, 0).blob},
                     {{"group", split.shape[1]}});
}

Values ReshapeOrShuffle(NodeReader& n) {
  Values y = Reshape(n);
  const std::optional<int> shuffled = AsChannelShuffle(n, y[0].shape);
  return shuffled ? n.Give(*shuffled, y[0].type) : y;
}

Values Flatten(NodeReader& n) {
  const Value& x = n.input();
  const int64_t given = n.Int("axis", 1);
  const int axis = given == x.shape.num_axes() ? x.shape.num_axes() : x.shape.Axis(given);
  const Shape shape{x.shape.count(0, axis), x.shape.count(axis)};
  const int batch = n.batch_axis(x);
  // If the batch is not the outermost part of its new axis, a later Reshape would lose track of it.
  n.draft.mixes_samples |= batch > 0 && x.shape.count(batch < axis ? 0 : axis, batch) > 1;
  return {n.Reshaped(x, shape, batch < axis ? 0 : 1)};
}

Values Squeeze(NodeReader& n) {
  const Value& x = n.input();
  Integers axes = AxesOf(x.shape, n.List("axes", 1));
  const bool takes_all = axes.empty();
  for (int axis = 0; takes_all && axis < x.shape.num_axes(); ++axis) {
    if (x.shape[axis] == 1) axes.push_back(axis);
  }
  return {n.Squeezed(x, axes)};
}

Values Unsqueeze(NodeReader& n) {
  const Value& x = n.input();
  const Integers given = n.List("axes", 1);
  Integers sizes(x.shape.num_axes() + given.size(), 1);
  const Integers axes = AxesOf(Shape(sizes), given);
  int batch = Draft::kNoBatch;
  for (int axis = 0, source = 0; axis < std::ssize(sizes); ++axis) {
    if (std::ranges::count(axes, axis) > 0) continue;
    if (source == n.batch_axis(x)) batch = axis;
    sizes[axis] = x.shape[source++];
  }
  return {n.Reshaped(x, Shape(sizes), batch)};
}

Values Transpose(NodeReader& n) {
  const Value& x = n.input();
  const Integers rising = Sequence(0, x.shape.num_axes());
  const Integers order = n.Ints("perm", {rising.rbegin(), rising.rend()});
  Require(std::ranges::is_permutation(order, rising), "perm is not an order of its axes");
  return {n.Permuted(x, order)};
}

Values Concat(NodeReader& n) {
  const int axis = n.Axis(1);
  Values parts;
  for (int i = 0; i < n.inputs(); ++i) parts.push_back(n.input(i));
  return {n.Joined(parts, axis)};
}

Values Tile(NodeReader& n) {
  Value x = n.input();
  const Integers repeats = n.integers(1);
  Require(std::ssize(repeats) == x.shape.num_axes(), "it needs a count for each axis");
  for (int axis = 0; axis < x.shape.num_axes(); ++axis) {
    const int64_t tiles = repeats[axis];
    if (tiles == 1) continue;
    if (x.is_constant()) {
      const int64_t outer = x.shape.count(0, axis), inner = x.shape.count(axis);
      const Value tiled = n.Expanded(n.Reshaped(x, {outer, 1, inner}, 0), {outer, tiles, inner});
      x = n.Reshaped(tiled, x.shape.With(axis, x.shape[axis] * tiles), 0);
    } else {
      n.draft.NoteWorkAlong(x.blob, axis);
      x = n.OfBlob(n.draft.Add("Tile", {x.blob}, {{"axis", axis}, {"tiles", tiles}}), x.type);
    }
  }
  return {x};
}

// DepthToSpace and SpaceToDepth.
Values MoveBlocks(NodeReader& n) {
  const Value& x = n.input();
  const int64_t b = FieldInRange("blocksize", n.Int("blocksize", 0), 1, 1 << 10);
  Require(x.shape.num_axes() == 4, "its input does not have four axes");
  const std::string mode = n.String("mode", "DCR");
  Require(mode == "DCR" || mode == "CRD", "its mode is ", Quoted(mode));
  n.draft.mixes_samples |= n.batch_axis(x) > 0;
  const auto moved = [&](const Shape& split, const Integers& order, const Shape& joined) {
    return Values{n.Reshaped(n.Permuted(n.Reshaped(x, split, 0), order), joined, 0)};
  };
  const int64_t images = x.shape[0], c = x.shape[1], h = x.shape[2], w = x.shape[3];
  if (n.type() == "SpaceToDepth") {
    return moved({images, c, h / b, b, w / b, b},
                 mode == "DCR" ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4},
                 {images, c * b * b, h / b, w / b});
  }
  const Shape joined{images, c / (b * b), h * b, w * b};
  return mode == "DCR" ? moved({images, b, b, joined[1], h, w}, {0, 3, 4, 1, 5, 2}, joined)
                       : moved({images, joined[1], b, b, h, w}, {0, 1, 4, 2, 5, 3}, joined);
}

}  // namespace

void AddShapeImporters(Importers& importers) {
  importers["Concat"] = {Importer::kAll, Concat};
  importers["DepthToSpace"] = importers["SpaceToDepth"] = {1, MoveBlocks};
  importers["Expand"] = {
      1, [](NodeReader& n) {
        return Values{
            n.Expanded(n.input(), simplify::BroadcastShape(n.input().shape, Shape(n.integers(1))))};
      }};
  importers["Flatten"] = {1, Flatten};
  importers["Identity"] = {1, [](NodeReader& n) { return Values{n.input()}; }};
  importers["Reshape"] = {1, ReshapeOrShuffle};
  importers["Squeeze"] = {1, Squeeze};
  importers["Tile"] = {1, Tile};
  importers["Transpose"] = {1, Transpose};
  importers["Unsqueeze"] = {1, Unsqueeze};
}

}  // namespace crema::onnx_import
