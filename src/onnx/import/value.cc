#include "onnx/import/value.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"

namespace crema::onnx_import {
namespace {

constexpr int64_t kMaxFoldedValues = 1 << 28;

}  // namespace

int64_t Saturated(double integer) {
  return std::isnan(integer) ? 0 : static_cast<int64_t>(std::clamp(integer, -0x1p40, 0x1p40));
}

int Builder::BlobOf(const Value& x) {
  if (!x.is_constant()) return x.blob;
  return draft.Add("Parameter", {}, {{"shape.dim", x.shape.sizes()}},
                   {Array::Generate(x.shape, [&](int64_t i) { return x[i]; })});
}

Value Builder::Fold(const Shape& shape, Type type, const std::function<double(int64_t)>& value_at) {
  Require(shape.count() <= kMaxFoldedValues - folded_values_, "a constant of shape ", shape,
          " takes the folded constants past the limit of ", kMaxFoldedValues, " values");
  folded_values_ += shape.count();
  if (type == Type::kReal) return {shape, type, -1, Array::Generate(shape, value_at).values};
  auto integers = std::make_shared<std::vector<double>>(shape.count());
  for (int64_t i = 0; i < std::ssize(*integers); ++i) {
    const double value = value_at(i);
    Require(std::isfinite(value), "an integer would be ", value);
    (*integers)[i] = type == Type::kBool ? static_cast<double>(value != 0) : std::trunc(value);
  }
  return {shape, type, -1, nullptr, std::move(integers)};
}

Value Builder::Fold(const Value& a, const Value& b, Type type,
                    const std::function<double(double, double)>& function) {
  const Shape shape = simplify::BroadcastShape(a.shape, b.shape);
  return Fold(shape, type, [&](int64_t i) {
    return function(a[simplify::BroadcastSource(i, a.shape, shape)],
                    b[simplify::BroadcastSource(i, b.shape, shape)]);
  });
}

Value Builder::Reshaped(const Value& x, const Shape& shape, int batch_axis) {
  if (!x.is_constant()) return OfBlob(simplify::Reshaped(draft, x.blob, shape, batch_axis), x.type);
  Require(shape.count() == x.shape.count(), "the shape ", x.shape, " cannot become ", shape);
  return {shape, x.type, -1, x.reals, x.integers};
}

Value Builder::Expanded(const Value& x, const Shape& shape) {
  if (!x.is_constant()) return OfBlob(simplify::Expanded(draft, x.blob, shape), x.type);
  if (shape == x.shape) return x;
  return Fold(shape, x.type,
              [&](int64_t i) { return x[simplify::BroadcastSource(i, x.shape, shape)]; });
}

Value Builder::Narrowed(const Value& x, int axis, int64_t begin, int64_t count) {
  if (begin == 0 && count == x.shape[axis]) return x;
  if (x.is_constant()) return Selected(x, axis, Sequence(begin, count));
  return OfBlob(simplify::Narrowed(draft, x.blob, axis, begin, count), x.type);
}

Value Builder::Selected(const Value& x, int axis, const Integers& indices) {
  const int64_t size = x.shape[axis], inner = x.shape.count(axis + 1), count = std::ssize(indices);
  if (count == size && indices == Sequence(0, size)) return x;
  if (!x.is_constant()) return OfBlob(simplify::Selected(draft, x.blob, axis, indices), x.type);
  return Fold(x.shape.With(axis, count), x.type, [&](int64_t i) {
    const int64_t index = indices[i / inner % count];
    return index == simplify::kZeros ? 0
                                     : x[(i / inner / count * size + index) * inner + i % inner];
  });
}

Value Builder::Squeezed(const Value& x, const Integers& axes) {
  Shape shape;
  int batch = Draft::kNoBatch;
  for (int axis = 0; axis < x.shape.num_axes(); ++axis) {
    if (std::ranges::count(axes, axis) > 0) continue;
    if (axis == batch_axis(x)) batch = shape.num_axes();
    shape = shape.Append(x.shape[axis]);
  }
  return Reshaped(x, shape, batch);
}

Value Builder::Permuted(const Value& x, const Integers& order) {
  Shape shape;
  Integers strides, moving;  // An axis of size 1 moves no values, unless it is the batch.
  int batch = Draft::kNoBatch;
  for (const int64_t axis : order) {
    if (axis == batch_axis(x)) batch = shape.num_axes();
    if (axis == batch_axis(x) || x.shape[axis] != 1) moving.push_back(axis);
    shape = shape.Append(x.shape[axis]);
    strides.push_back(x.shape.count(axis + 1));
  }
  if (std::ranges::is_sorted(moving)) return Reshaped(x, shape, batch);
  if (!x.is_constant()) return OfBlob(draft.Add("Permute", {x.blob}, {{"order", order}}), x.type);
  return Fold(shape, x.type, [&](int64_t i) {
    int64_t source = 0;
    for (int axis = shape.num_axes() - 1; axis >= 0; i /= shape[axis--])
      source += i % shape[axis] * strides[axis];
    return x[source];
  });
}

Value Builder::Joined(Values parts, int axis) {
  const Value first = parts[0];
  Integers ends;
  for (const Value& part : parts) {
    Require(part.shape.num_axes() == first.shape.num_axes() &&
                part.shape.With(axis, 0) == first.shape.With(axis, 0),
            "the shapes ", first.shape, " and ", part.shape, " cannot be joined");
    Require(part.type == first.type, "its inputs differ in type");
    ends.push_back(part.shape[axis] + (ends.empty() ? 0 : ends.back()));
  }
  if (std::ranges::all_of(parts, &Value::is_constant)) {
    const int64_t inner = first.shape.count(axis + 1), size = ends.back();
    return Fold(first.shape.With(axis, size), first.type, [&](int64_t i) {
      const int64_t place = i / inner % size;
      const auto end = std::ranges::upper_bound(ends, place);
      const Value& part = parts[end - ends.begin()];
      return part[((i / inner / size + 1) * part.shape[axis] + place - *end) * inner + i % inner];
    });
  }
  std::erase_if(parts, [](const Value& part) { return part.shape.count() == 0; });
  if (parts.size() == 1) return parts[0];
  simplify::Blobs bottoms;
  for (const Value& part : parts) {
    bottoms.push_back(BlobOf(part));
    draft.NoteWorkAlong(bottoms.back(), axis);
  }
  return OfBlob(draft.Add("Concat", bottoms, axis == 1 ? Fields() : Fields{{"axis", axis}}),
                first.type);
}

}  // namespace crema::onnx_import
