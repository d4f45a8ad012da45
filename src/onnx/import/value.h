#pragma once

#include "runtime/simplify/operations.h"

namespace crema::onnx_import {

using simplify::Array;
using simplify::Combination;
using simplify::Draft;
using simplify::Fields;
using simplify::Integers;
using simplify::Learning;
using simplify::Reduction;
using simplify::Sequence;

enum class Type {
  kReal,  // Float16 and double too, which become float32.
  kInteger,
  kBool,
  kIndex,  // Floats that were cast to integers but not yet rounded. Only Gather can use them.
  kOther,
};

// Returns the Type for one of ONNX's data types.
Type TypeOf(int64_t data_type);

// Clamps an integer that is used as a size or an index to ±2^40. That is past the end of any axis,
// and leaves room to add such integers without overflow.
int64_t Saturated(double integer);

// A tensor of the graph: a constant, or a blob of the draft. A blob holds floats whatever its type.
struct Value {
  bool is_constant() const { return blob < 0; }
  // Reads one element of a constant.
  double operator[](int64_t index) const { return reals ? (*reals)[index] : (*integers)[index]; }

  Shape shape;
  Type type = Type::kReal;
  int blob = -1;
  // A constant has one of these, unless its type is kOther.
  std::shared_ptr<const std::vector<float>> reals;
  std::shared_ptr<const std::vector<double>> integers;
};
using Values = std::vector<Value>;

// Operations on values. It computes the result at once for constants (constant folding), and adds
// layers to the draft for blobs.
class Builder {
 public:
  explicit Builder(Draft& target) : draft(target) {}

  Value OfBlob(int blob, Type type = Type::kReal) const { return {draft.shape(blob), type, blob}; }
  // Returns x's blob. For a constant, this adds a Parameter layer.
  int BlobOf(const Value& x);
  int batch_axis(const Value& x) const {
    return x.is_constant() ? Draft::kNoBatch : draft.batch_axis(x.blob);
  }

  // Makes a constant whose element i is value_at(i). Throws once the total size of such constants
  // is past the limit.
  Value Fold(const Shape& shape, Type type, const std::function<double(int64_t)>& value_at);
  // function(a, b) for each pair of values of two constants, with broadcasting.
  Value Fold(const Value& a, const Value& b, Type type,
             const std::function<double(double, double)>& function);

  // These mean what their namesakes in operations.h do.
  Value Reshaped(const Value& x, const Shape& shape, int batch_axis);
  Value Expanded(const Value& x, const Shape& shape);
  Value Narrowed(const Value& x, int axis, int64_t begin, int64_t count);
  Value Selected(const Value& x, int axis, const Integers& indices);
  // Removes the `axes`, which must have a size of 1.
  Value Squeezed(const Value& x, const Integers& axes);
  // Axis i of the result is x's axis order[i].
  Value Permuted(const Value& x, const Integers& order);
  Value Joined(Values parts, int axis);

  Draft& draft;

 private:
  int64_t folded_values_ = 0;
};

}  // namespace crema::onnx_import
