// Operations on arrays for which Caffe has no single layer. Each adds BVLC's layers to a draft, and
// returns the blob with the result. They keep the batch free unless they work along its axis.
#pragma once

#include "runtime/simplify/draft.h"

namespace crema::simplify {

// first, first + 1, and so on: `count` numbers. Throws past the limit for an axis that is indexed.
Integers Sequence(int64_t first, int64_t count);
// The shape that NumPy's broadcasting gives. Throws if there is none.
Shape BroadcastShape(const Shape& a, const Shape& b);
// With leading axes of size 1, up to `num_axes`.
Shape WithAxes(const Shape& shape, int num_axes);

// (scale·x + shift)^power
int Power(Draft& draft, int x, double scale, double shift, double power = 1);

// `batch_axis` is the axis of `shape` that holds the batch.
int Reshaped(Draft& draft, int x, const Shape& shape, int batch_axis);
// Has one axis for each run of x's axes between the `cuts`. An empty run gives a size of 1.
int Grouped(Draft& draft, int x, const std::vector<int>& cuts);
// Broadcasts x to `shape`.
int Expanded(Draft& draft, int x, const Shape& shape);
// Exchanges the axes [first, middle) with the axes [middle, last).
int Swapped(Draft& draft, int x, int first, int middle, int last);

// The entries from `begin` along the axis.
int Narrowed(Draft& draft, int x, int axis, int64_t begin, int64_t count);
// Entry i along the axis is x's entry indices[i], or zero where that is kZeros.
inline constexpr int64_t kZeros = -1;
int Selected(Draft& draft, int x, int axis, const Integers& indices);
int Reversed(Draft& draft, int x, int axis);
// Entry i along the axis is Σ matrix[i, j]·(x's entry j).
int Mapped(Draft& draft, int x, int axis, const Array& matrix);
// Zeros, to be filled in for Mapped. Throws past the limit of its size.
std::vector<float> ZeroMatrix(int64_t rows, int64_t columns);

enum class Combination { kSum, kProduct, kMax };
// Combines two blobs value by value, with broadcasting.
int Combined(Draft& draft, Combination how, int a, int b);
// Adds or multiplies by an array, with broadcasting.
int Combined(Draft& draft, Combination how, int x, const Array& array,
             Learning learning = Learning::kFrozen);

enum class Reduction { kSum, kMean, kMax };
// The `axes` are in rising order, and keep a size of 1.
int Reduced(Draft& draft, Reduction how, int x, const Integers& axes);

// For the value at `index` in an array of shape `to`, the index of its source in one of shape
// `from`, which is broadcast to that.
int64_t BroadcastSource(int64_t index, const Shape& from, const Shape& to);

}  // namespace crema::simplify
