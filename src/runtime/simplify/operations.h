// Operations on arrays for which Caffe has no single layer. Each adds BVLC's layers to a draft, and
// returns the blob with the result. The layers suit any batch size, unless they work along the
// batch axis.
#pragma once

#include "runtime/simplify/draft.h"

namespace crema::simplify {

// Returns `count` numbers: first, first + 1, and so on. Throws if there are more than 2^24.
Integers Sequence(int64_t first, int64_t count);
// The shape that NumPy's broadcasting gives. Throws if there is none.
Shape BroadcastShape(const Shape& a, const Shape& b);
// Prepends axes of size 1 until the shape has `num_axes`.
Shape WithAxes(const Shape& shape, int num_axes);

// (scale·x + shift)^power
int Power(Draft& draft, int x, double scale, double shift, double power = 1);

// `batch_axis` is the axis of `shape` that holds the batch.
int Reshaped(Draft& draft, int x, const Shape& shape, int batch_axis);
// Reshapes x by merging each run of axes between the `cuts` into one. An empty run gives size 1.
int Grouped(Draft& draft, int x, const std::vector<int>& cuts);
// Broadcasts x to `shape`.
int Expanded(Draft& draft, int x, const Shape& shape);
// Exchanges the axes [first, middle) with the axes [middle, last).
int Swapped(Draft& draft, int x, int first, int middle, int last);

// Takes `count` entries along the axis, starting at `begin`.
int Narrowed(Draft& draft, int x, int axis, int64_t begin, int64_t count);
// Gathers: entry i along the axis is x's entry indices[i], or zero where that index is kZeros.
inline constexpr int64_t kZeros = -1;
int Selected(Draft& draft, int x, int axis, const Integers& indices);
int Reversed(Draft& draft, int x, int axis);
// Entry i along the axis is Σ matrix[i, j]·(x's entry j).
int Mapped(Draft& draft, int x, int axis, const Array& matrix);
// Returns a matrix of zeros, to be filled in for Mapped. Throws if it would exceed 2^24 values.
std::vector<float> ZeroMatrix(int64_t rows, int64_t columns);

enum class Combination { kSum, kProduct, kMax };
// Combines two blobs value by value, with broadcasting.
int Combined(Draft& draft, Combination how, int a, int b);
// Adds or multiplies by an array, with broadcasting.
int Combined(Draft& draft, Combination how, int x, const Array& array,
             Learning learning = Learning::kFrozen);

enum class Reduction { kSum, kMean, kMax };
// Reduces x over `axes`, which must be in ascending order. They remain in the result, with size 1.
int Reduced(Draft& draft, Reduction how, int x, const Integers& axes);

// An array of shape `from` is broadcast to shape `to`. Returns the index in the array of the value
// that lands at `index` in the result.
int64_t BroadcastSource(int64_t index, const Shape& from, const Shape& to);

}  // namespace crema::simplify
