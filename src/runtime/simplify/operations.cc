#include "runtime/simplify/operations.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/check.h"

namespace crema::simplify {
namespace {

// The most entries that an indexed axis, or the matrix that maps it, may have.
constexpr int64_t kMaxIndexed = 1 << 24;
constexpr int64_t kMaxSwappedParts = 4096;
// With more parts than this, one matrix product is better than a Slice and a Concat.
constexpr size_t kMaxSelectedParts = 16;

// Slices x at the `points`, reusing an earlier Slice of x at the same points if there is one.
Blobs Parts(Draft& draft, int x, int axis, const Integers& points) {
  if (points.empty()) return {x};
  draft.NoteWorkAlong(x, axis);
  for (const DraftLayer& layer : draft.layers) {
    if (layer.type != "Slice" || layer.bottoms[0] != x) continue;
    Integers ends;
    for (const int top : layer.tops)
      ends.push_back(draft.shape(top)[axis] + (ends.empty() ? 0 : ends.back()));
    const bool is_along_axis = ends.back() == draft.shape(x)[axis];
    ends.pop_back();
    if (is_along_axis && ends == points) return layer.tops;
  }
  return draft.AddWithTops("Slice", {x}, std::ssize(points) + 1,
                           {{"axis", axis}, {"slice_point", points}});
}

int Widened(Draft& draft, int x, int num_axes) {
  const int added = num_axes - draft.shape(x).num_axes(), batch = draft.batch_axis(x);
  return Reshaped(draft, x, WithAxes(draft.shape(x), num_axes),
                  batch == Draft::kNoBatch ? batch : batch + added);
}

// Returns the axes [first, last) that remain after dropping, from both ends, those for which
// repeats(axis) holds.
std::pair<int, int> Span(int num_axes, const std::function<bool(int)>& repeats) {
  int first = 0, last = num_axes;
  while (first < last && repeats(last - 1)) --last;
  while (first < last && repeats(first)) ++first;
  return {first, last};
}

// Reduces the consecutive axes [first, last) to size 1.
int ReducedRun(Draft& draft, Reduction how, int x, int first, int last) {
  const Shape shape = draft.shape(x);
  Shape kept = shape;
  for (int axis = first; axis < last; ++axis) {
    draft.NoteWorkAlong(x, axis);
    kept = kept.With(axis, 1);
  }
  const int64_t count = shape.count(first, last);
  const Field pool = {"pool", how == Reduction::kMax ? "MAX" : "AVE"};
  const bool is_image = shape.num_axes() == 4 && first == 2 && last == 4;
  int y = 0;
  if (is_image && how != Reduction::kSum) {
    y = draft.Add("Pooling", {x}, {pool, {"global_pooling", true}});
  } else if (last == shape.num_axes() && how != Reduction::kMax) {
    y = draft.Add("Reduction", {x},
                  {{"operation", how == Reduction::kSum ? "SUM" : "MEAN"}, {"axis", first}});
  } else {
    y = draft.Add("Pooling", {Grouped(draft, x, {first, first, last})},
                  {pool, {"kernel_h", count}, {"kernel_w", 1}});
    if (how == Reduction::kSum) y = Power(draft, y, static_cast<double>(count), 0);
  }
  return Reshaped(draft, y, kept, draft.batch_axis(x));
}

}  // namespace

Integers Sequence(int64_t first, int64_t count) {
  Require(count <= kMaxIndexed, "an axis of ", count, " entries is past the limit of ",
          kMaxIndexed);
  Integers numbers(std::max<int64_t>(count, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Shape WithAxes(const Shape& shape, int num_axes) {
  return Shape(Integers(std::max(num_axes - shape.num_axes(), 0), 1)).Append(shape);
}

Shape BroadcastShape(const Shape& a, const Shape& b) {
  const Shape other = WithAxes(b, a.num_axes());
  Integers sizes = WithAxes(a, b.num_axes()).sizes();
  for (int axis = 0; axis < other.num_axes(); ++axis) {
    if (sizes[axis] == 1) sizes[axis] = other[axis];
    Require(other[axis] == 1 || other[axis] == sizes[axis], "the shapes ", a, " and ", b,
            " do not broadcast");
  }
  return Shape(sizes);
}

int64_t BroadcastSource(int64_t index, const Shape& from, const Shape& to) {
  int64_t source = 0, stride = 1;
  for (int back = 1; back <= from.num_axes(); ++back) {
    const int64_t size = from[from.num_axes() - back], whole = to[to.num_axes() - back];
    if (size > 1) source += index % whole * stride;
    stride *= size;
    index /= whole;
  }
  return source;
}

int Power(Draft& draft, int x, double scale, double shift, double power) {
  Fields fields;
  if (power != 1) fields.push_back({"power", power});
  if (scale != 1) fields.push_back({"scale", scale});
  if (shift != 0) fields.push_back({"shift", shift});
  return fields.empty() ? x : draft.Add("Power", {x}, fields);
}

int Reshaped(Draft& draft, int x, const Shape& shape, int batch_axis) {
  const Shape& from = draft.shape(x);
  const int batch = draft.batch_axis(x);
  Require(shape.count() == from.count(), "the shape ", from, " cannot become ", shape);
  if (batch == Draft::kNoBatch) batch_axis = batch;
  if (shape == from && batch_axis == batch) return x;
  // A Reshape of a Reshape can start from the first one's bottom.
  for (auto layer = draft.layers.rbegin(); layer != draft.layers.rend(); ++layer) {
    const bool is_reshape = layer->type == "Reshape" || layer->type == "Flatten";
    if (is_reshape && layer->tops[0] == x && batch != Draft::kNoBatch)
      return Reshaped(draft, layer->bottoms[0], shape, batch_axis);
  }
  Integers sizes = shape.sizes();
  if (batch_axis == Draft::kNoBatch) {
    draft.mixes_samples |= batch != Draft::kNoBatch;
  } else {
    sizes[batch_axis] = batch_axis == batch && shape[batch] == from[batch] ? 0 : -1;
  }
  if (sizes.size() == 2 && sizes[0] == 0 && from.num_axes() > 2) return draft.Add("Flatten", {x});
  return draft.Add("Reshape", {x}, {{"shape.dim", sizes}});
}

int Grouped(Draft& draft, int x, const std::vector<int>& cuts) {
  const Shape& shape = draft.shape(x);
  Shape grouped;
  int first = 0;
  for (const int cut : cuts) grouped = grouped.Append(shape.count(std::exchange(first, cut), cut));
  const auto batch_group = std::ranges::upper_bound(cuts, draft.batch_axis(x)) - cuts.begin();
  return Reshaped(draft, x, grouped.Append(shape.count(first)), static_cast<int>(batch_group));
}

int Expanded(Draft& draft, int x, const Shape& shape) {
  x = Widened(draft, x, shape.num_axes());
  for (int axis = 0; axis < shape.num_axes(); ++axis) {
    if (draft.shape(x)[axis] == shape[axis]) continue;
    draft.NoteWorkAlong(x, axis);
    x = draft.Add("Tile", {x}, {{"axis", axis}, {"tiles", shape[axis]}});
  }
  return x;
}

// To turn (A, P, Q, B) into (A, Q, P, B), this slices x along P or along Q, and concatenates the
// slices on the far side of the other axis.
int Swapped(Draft& draft, int x, int first, int middle, int last) {
  const Shape shape = draft.shape(x);
  const int64_t p = shape.count(first, middle), q = shape.count(middle, last);
  int batch = draft.batch_axis(x);
  const bool batch_in_p = first <= batch && batch < middle;
  const bool batch_in_q = middle <= batch && batch < last;
  const bool cuts_p = batch_in_q || (!batch_in_p && p <= q);
  const int64_t parts = cuts_p ? p : q;
  Require(parts <= kMaxSwappedParts, "moving an axis would take ", parts,
          " slices, and the limit is ", kMaxSwappedParts);
  int y = x;
  if (parts > 1) {
    y = Grouped(draft, x,
                cuts_p ? std::vector{first, last, last} : std::vector{first, first, middle});
    y = draft.Add("Concat", draft.AddWithTops("Slice", {y}, parts, {{"axis", cuts_p ? 1 : 3}}),
                  {{"axis", cuts_p ? 2 : 1}});
  }
  Integers sizes = shape.sizes();
  std::rotate(sizes.begin() + first, sizes.begin() + middle, sizes.begin() + last);
  if (batch_in_p) batch += last - middle;
  if (batch_in_q) batch -= middle - first;
  return Reshaped(draft, y, Shape(sizes), batch);
}

int Narrowed(Draft& draft, int x, int axis, int64_t begin, int64_t count) {
  const int64_t size = draft.shape(x)[axis];
  Require(count > 0, "its result is empty");
  Require(begin >= 0 && begin + count <= size, "it reaches past an axis of ", size);
  draft.NoteWorkAlong(x, axis);
  Integers points;
  if (begin > 0) points.push_back(begin);
  if (begin + count < size) points.push_back(begin + count);
  return Parts(draft, x, axis, points)[begin > 0 ? 1 : 0];
}

int Selected(Draft& draft, int x, int axis, const Integers& indices) {
  Require(!indices.empty(), "its result is empty");
  draft.NoteWorkAlong(x, axis);
  const int64_t size = draft.shape(x)[axis], count = std::ssize(indices);
  // Where the parts of x begin. Each part is taken whole or not at all.
  std::set<int64_t> starts = {0};
  for (int64_t i = 0; i < count && starts.size() <= 2 * kMaxSelectedParts; ++i) {
    if (i == 0 || indices[i] != indices[i - 1] + 1) starts.insert(indices[i]);
    if (i + 1 == count || indices[i + 1] != indices[i] + 1) starts.insert(indices[i] + 1);
  }
  starts.erase(size);
  const auto taken = std::ranges::count_if(indices, [&](int64_t i) { return starts.contains(i); });
  if (starts.size() > kMaxSelectedParts || taken > 2 * int64_t{kMaxSelectedParts} ||
      std::ranges::count(indices, kZeros) > 0) {
    std::vector<float> matrix = ZeroMatrix(count, size);
    for (int64_t i = 0; i < count; ++i) {
      if (indices[i] != kZeros) matrix[i * size + indices[i]] = 1;
    }
    return Mapped(draft, x, axis, Array::Of({count, size}, std::move(matrix)));
  }
  const Blobs parts = Parts(draft, x, axis, {std::next(starts.begin()), starts.end()});
  Blobs chosen;
  for (const int64_t index : indices) {
    if (starts.contains(index))
      chosen.push_back(parts[std::distance(starts.begin(), starts.find(index))]);
  }
  return chosen.size() == 1 ? chosen[0] : draft.Add("Concat", chosen, {{"axis", axis}});
}

int Reversed(Draft& draft, int x, int axis) {
  const Integers rising = Sequence(0, draft.shape(x)[axis]);
  return Selected(draft, x, axis, {rising.rbegin(), rising.rend()});
}

std::vector<float> ZeroMatrix(int64_t rows, int64_t columns) {
  Require(rows <= kMaxIndexed / columns, "a matrix from ", columns, " entries to ", rows,
          " is past the limit of ", kMaxIndexed, " values");
  return std::vector<float>(rows * columns);
}

int Mapped(Draft& draft, int x, int axis, const Array& matrix) {
  draft.NoteWorkAlong(x, axis);
  const Shape shape = draft.shape(x);
  const int64_t rows = matrix.shape[0];
  if (axis == shape.num_axes() - 1) {
    return draft.Add("InnerProduct", {x},
                     {{"num_output", rows}, {"bias_term", false}, {"axis", axis}}, {matrix});
  }
  // The axis becomes the channels of a pointwise convolution.
  const int images =
      axis == 1 && shape.num_axes() == 4 ? x : Grouped(draft, x, {axis, axis + 1, axis + 1});
  const int y = draft.Add("Convolution", {images},
                          {{"num_output", rows}, {"bias_term", false}, {"kernel_size", 1}},
                          {{matrix.shape.Append(Shape{1, 1}), matrix.values}});
  return Reshaped(draft, y, shape.With(axis, rows), draft.batch_axis(x));
}

// The smaller blob is the second bottom of a Scale or a Bias, which broadcasts it along the leading
// and trailing axes.
int Combined(Draft& draft, Combination how, int a, int b) {
  const Shape whole = BroadcastShape(draft.shape(a), draft.shape(b));
  const int num_axes = whole.num_axes();
  const auto extent = [&](int x) {
    return std::pair(draft.shape(x).count(), draft.batch_axis(x) != Draft::kNoBatch);
  };
  if (extent(a) < extent(b)) std::swap(a, b);
  a = Expanded(draft, a, whole);
  b = Widened(draft, b, num_axes);
  const Shape small = draft.shape(b);
  const int batch = draft.batch_axis(b);
  const bool are_alike = small == whole && batch == draft.batch_axis(a);
  const auto [first, last] = Span(num_axes, [&](int axis) {
    return how != Combination::kMax && !are_alike && small[axis] == 1 && axis != batch;
  });
  const Shape spanned = whole.Slice(first, last);
  b = Expanded(draft, b, small.Slice(0, first).Append(spanned).Append(small.Slice(last, num_axes)));
  if (last - first < num_axes) {
    return draft.Add(how == Combination::kSum ? "Bias" : "Scale",
                     {a, Reshaped(draft, b, spanned, batch - first)}, {{"axis", first}});
  }
  if (how == Combination::kSum) return draft.Add("Eltwise", {a, b});
  return draft.Add("Eltwise", {a, b}, {{"operation", how == Combination::kMax ? "MAX" : "PROD"}});
}

int Combined(Draft& draft, Combination how, int x, const Array& array, Learning learning) {
  const Shape whole = BroadcastShape(draft.shape(x), array.shape);
  const Shape small = WithAxes(array.shape, whole.num_axes());
  x = Expanded(draft, x, whole);
  const bool adds = how == Combination::kSum;
  if (small.count() == 1 && learning == Learning::kFrozen)
    return adds ? Power(draft, x, 1, array[0]) : Power(draft, x, array[0], 0);
  const auto [first, last] = Span(whole.num_axes(), [&](int axis) { return small[axis] == 1; });
  const Shape given = small.Slice(first, last), spanned = whole.Slice(first, last);
  Fields fields;
  if (first != 1) fields.push_back({"axis", first});
  if (last - first != 1) fields.push_back({"num_axes", last - first});
  const auto value_at = [&](int64_t i) { return array[BroadcastSource(i, given, spanned)]; };
  return draft.Add(adds ? "Bias" : "Scale", {x}, fields, {Array::Generate(spanned, value_at)},
                   learning);
}

int Reduced(Draft& draft, Reduction how, int x, const Integers& axes) {
  for (size_t end = axes.size(); end > 0;) {
    size_t begin = end - 1;
    while (begin > 0 && axes[begin - 1] + 1 == axes[begin]) --begin;
    x = ReducedRun(draft, how, x, static_cast<int>(axes[begin]),
                   static_cast<int>(axes[end - 1]) + 1);
    end = begin;
  }
  return x;
}

}  // namespace crema::simplify
