// The operators that take some of their input's entries along an axis, or add more.
#include <algorithm>
#include <cfloat>

#include "onnx/import/node_reader.h"

namespace crema::onnx_import {
namespace {

Value Sliced(NodeReader& n, Value x, int axis, int64_t begin, int64_t end, int64_t step) {
  Require(step != 0, "a step is 0");
  const int64_t size = x.shape[axis];
  if (size == 0) return x;
  // A bound that lies beyond this batch would cut a larger batch, so a Reshape fixes the size.
  // Exporters write "no bound" as the largest integer, which is exempt.
  const auto is_ahead = [&](int64_t at) { return std::abs(at) > size && std::abs(at) < INT32_MAX; };
  if (axis == n.batch_axis(x) && (is_ahead(begin) || is_ahead(end))) {
    n.draft.NoteWorkAlong(x.blob, axis);
    x = n.OfBlob(n.draft.Add("Reshape", {x.blob}, {{"shape.dim", x.shape.sizes()}}), x.type);
  }
  const auto place = [&](int64_t at, int64_t least, int64_t most) {
    return std::clamp(at < 0 ? at + size : at, least, most);
  };
  begin = place(begin, 0, step > 0 ? size : size - 1);
  end = step > 0 ? place(end, 0, size) : place(end, -1, size - 1);
  const int64_t count =
      DivideUp(std::max<int64_t>(step > 0 ? end - begin : begin - end, 0), std::abs(step));
  if (step == 1) return n.Narrowed(x, axis, begin, count);
  Integers indices = Sequence(0, count);
  for (int64_t& index : indices) index = begin + index * step;
  return n.Selected(x, axis, indices);
}

Values Slice(NodeReader& n) {
  Value x = n.input();
  const Integers begins = n.List("starts", 1), ends = n.List("ends", 2), given = n.List("axes", 3);
  const Integers axes = AxesOf(x.shape, given.empty() ? Sequence(0, std::ssize(begins)) : given);
  const Integers steps = n.has_input(4) ? n.integers(4) : Integers(axes.size(), 1);
  Require(begins.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
          "its lists differ in length");
  for (size_t i = 0; i < axes.size(); ++i)
    x = Sliced(n, x, static_cast<int>(axes[i]), begins[i], ends[i], steps[i]);
  return {x};
}

Values Split(NodeReader& n) {
  const Value& x = n.input();
  const int axis = n.Axis(0);
  const int64_t size = x.shape[axis], parts = n.outputs();
  Require(n.Int("num_outputs", parts) == parts, "num_outputs is not the number of its outputs");
  Integers sizes = n.List("split", 1);
  if (sizes.empty()) {
    sizes.assign(parts, DivideUp(size, parts));
    sizes.back() = size - sizes[0] * (parts - 1);
  }
  Integers ends;
  for (const int64_t part : sizes) {
    Require(part >= 0 && part <= size, "a part of ", part, " does not fit an axis of ", size);
    ends.push_back(part + (ends.empty() ? 0 : ends.back()));
  }
  Require(std::ssize(sizes) == parts && ends.back() == size,
          "its parts do not add up to its input");
  Values outputs;
  if (x.is_constant() || parts == 1) {
    for (int i = 0; i < parts; ++i)
      outputs.push_back(n.Narrowed(x, axis, ends[i] - sizes[i], sizes[i]));
    return outputs;
  }
  ends.pop_back();
  n.draft.NoteWorkAlong(x.blob, axis);
  for (const int top :
       n.draft.AddWithTops("Slice", {x.blob}, parts, {{"axis", axis}, {"slice_point", ends}}))
    outputs.push_back(n.OfBlob(top, x.type));
  return outputs;
}

// A Gather whose indices are not constant. It must look up rows of a constant table.
Values Embed(NodeReader& n, int axis) {
  const Array table = n.array(0);
  Require(axis == 0 && table.shape.num_axes() == 2,
          "its indices vary, and its data is not a table");
  const Fields fields = {
      {"num_output", table.shape[1]}, {"input_dim", table.shape[0]}, {"bias_term", false}};
  return n.Give(n.draft.Add("Embed", {n.input(1).blob}, fields, {table}, Learning::kLearned));
}

Values Gather(NodeReader& n) {
  const Value &x = n.input(0), &given = n.input(1);
  const int axis = n.Axis(0);
  if (!given.is_constant()) return Embed(n, axis);
  Integers indices = n.integers(1);
  const int64_t size = x.shape[axis];
  for (int64_t& index : indices) {
    Require(index >= -size && index < size, "the index ", index, " is outside an axis of ", size);
    if (index < 0) index += size;
  }
  const Value y = n.Selected(x, axis, indices);
  if (given.shape.num_axes() == 0) return {n.Squeezed(y, {axis})};
  const Shape shape = x.shape.Slice(0, axis)
                          .Append(given.shape)
                          .Append(x.shape.Slice(axis + 1, x.shape.num_axes()));
  const int batch = n.batch_axis(y);
  return {n.Reshaped(y, shape, batch > axis ? batch + given.shape.num_axes() - 1 : batch)};
}

// Returns the index of the input entry that the padded axis holds at `place`, or kZeros. Place 0 is
// the first entry that is not padding.
int64_t PaddingSource(const std::string& mode, int64_t place, int64_t size) {
  const auto wrapped = [&](int64_t period) { return (place % period + period) % period; };
  if (place >= 0 && place < size) return place;
  if (mode == "constant") return simplify::kZeros;
  Require(size > 0, "its input is empty");
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
  if (mode == "wrap") return wrapped(size);
  return size - 1 - std::abs(wrapped(2 * size - 2) - (size - 1));
}

Values Pad(NodeReader& n) {
  Value x = n.input();
  const int num_axes = x.shape.num_axes();
  const std::string mode = n.String("mode", "constant");
  Require(mode == "constant" || mode == "edge" || mode == "reflect" || mode == "wrap",
          "its mode is ", Quoted(mode));
  const Integers pads = n.List("pads", 1);
  const Integers axes = n.has_input(3) ? AxesOf(x.shape, n.integers(3)) : Sequence(0, num_axes);
  Require(pads.size() == 2 * axes.size(), "it needs two pads for each axis");
  // Weights must be finite, so −∞ becomes the lowest float, which serves a MaxPool equally well.
  const double value = std::clamp<double>(n.scalar(2, n.Float("value", 0)), -FLT_MAX, FLT_MAX);

  Integers before(num_axes), after(num_axes);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    const int64_t begin = pads[i], end = pads[axes.size() + i];
    before[axis] = std::max<int64_t>(begin, 0);
    after[axis] = std::max<int64_t>(end, 0);
    // A negative pad crops.
    const int64_t kept = x.shape[axis] + std::min<int64_t>(begin, 0) + std::min<int64_t>(end, 0);
    Require(kept >= 0, "its pads crop more than all of an axis");
    x = n.Narrowed(x, axis, before[axis] - begin, kept);
  }
  const Shape inner = x.shape;
  x = Padded(n, x, before, after, mode);
  if (mode != "constant" || value == 0 || x.shape == inner) return {x};

  // x has been padded with zeros, so add a constant that is `value` in the padding and 0 elsewhere.
  Shape padded = x.shape;
  for (int axis = 0; axis < num_axes; ++axis) {
    if (padded[axis] == inner[axis]) padded = padded.With(axis, 1);
  }
  const Value border = n.Fold(padded, Type::kReal, [&](int64_t i) {
    for (int axis = num_axes - 1; axis >= 0; i /= padded[axis--]) {
      const int64_t place = i % padded[axis] - before[axis];
      if (place < 0 || place >= inner[axis]) return value;
    }
    return 0.0;
  });
  if (x.is_constant()) return {n.Fold(x, border, x.type, std::plus<>())};
  return n.Give(Combined(n.draft, Combination::kSum, x.blob, {padded, border.reals}), x.type);
}

}  // namespace

Value Padded(NodeReader& n, Value x, const Integers& before, const Integers& after,
             const std::string& mode) {
  const int num_axes = x.shape.num_axes();
  if (before == Integers(num_axes) && after == before) return x;
  if (mode == "constant" && !x.is_constant() && num_axes >= 3 && num_axes <= 5 &&
      n.batch_axis(x) <= 0 && before[0] + before[1] + after[0] + after[1] == 0) {
    // A depthwise 1×1 convolution with weights of 1 copies each channel, and adds the padding.
    const Shape filter = Shape(Integers(num_axes, 1)).With(0, x.shape[1]);
    Fields fields = {{"num_output", x.shape[1]},
                     {"group", x.shape[1]},
                     {"bias_term", false},
                     {"kernel_size", 1},
                     {"pad", Integers(before.begin() + 2, before.end())}};
    if (after != before) fields.push_back({"pad_end", Integers(after.begin() + 2, after.end())});
    return n.OfBlob(n.draft.Add("Convolution", {x.blob}, fields, {Array::Filled(filter, 1)}),
                    x.type);
  }
  for (int axis = 0; axis < num_axes; ++axis) {
    if (before[axis] + after[axis] == 0) continue;
    Integers indices = Sequence(-before[axis], before[axis] + x.shape[axis] + after[axis]);
    for (int64_t& place : indices) place = PaddingSource(mode, place, x.shape[axis]);
    x = n.Selected(x, axis, indices);
  }
  return x;
}

void AddSelectionImporters(Importers& importers) {
  importers["Gather"] = {2, Gather};
  importers["Pad"] = {1, Pad};
  importers["Slice"] = {1, Slice};
  importers["Split"] = {1, Split};
}

}  // namespace crema::onnx_import
