// Writes ONNX's operators, and hides how their spelling differs between operator sets.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/shape.h"

namespace onnx {
class GraphProto;
}

namespace crema::onnx {

using Name = std::string;
using Names = std::vector<Name>;
using Integers = std::vector<int64_t>;

struct Attribute {
  const char* name;
  std::variant<int64_t, float, std::string, Integers> value;
};

// first, first + 1, and so on up to but not including `last`.
Integers Range(int64_t first, int64_t last);

// An ONNX graph, and what is known of the names in it.
class GraphWriter {
 public:
  GraphWriter(::onnx::GraphProto& message, int opset) : message_(message), opset_(opset) {}

  ::onnx::GraphProto& message() { return message_; }
  int opset() const { return opset_; }
  // Reserves a name, and returns false if it is empty or taken.
  bool Claim(const Name& name) { return !name.empty() && taken_.insert(name).second; }
  // Reserves and returns `stem`, with a number after it if it is taken.
  Name Fresh(const std::string& stem);

  // For each of the model's values, the sizes that are the same in every run. Others are kFree.
  static constexpr int64_t kFree = -1;
  std::map<Name, Integers> fixed_sizes;

  // An array (1, streams, size) that a layer carries from one run to the next. It is an optional
  // input of the file, and also an output.
  struct State {
    Name input, output;
    int64_t size;
  };
  std::vector<State> states;

 private:
  ::onnx::GraphProto& message_;
  int opset_;
  std::set<Name> taken_;
};

// Adds operators and constants to a graph, under names that begin with `scope`.
class OperatorWriter {
 public:
  OperatorWriter(GraphWriter& graph, std::string scope);

  int opset() const { return graph_.opset(); }

  Name Op(const char* type, const Names& inputs, const std::vector<Attribute>& attributes = {}) {
    return Ops(type, inputs, 1, attributes)[0];
  }
  Names Ops(const char* type, const Names& inputs, int outputs,
            const std::vector<Attribute>& attributes = {});

  // Constants.
  Name Floats(const Shape& shape, const std::vector<float>& values);
  Name Float(double value) { return Floats({}, {static_cast<float>(value)}); }
  Name Ints(const Integers& values);
  Name Int(int64_t value);
  Name Bytes(const Shape& shape, const std::vector<uint8_t>& values);

  // Element-wise operators.
  Name Add(const Name& a, const Name& b) { return Op("Add", {a, b}); }
  Name Sub(const Name& a, const Name& b) { return Op("Sub", {a, b}); }
  Name Mul(const Name& a, const Name& b) { return Op("Mul", {a, b}); }
  Name Div(const Name& a, const Name& b) { return Op("Div", {a, b}); }
  // scale·x + shift
  Name Affine(const Name& x, double scale, double shift);
  Name AsFloats(const Name& x);
  Name AsInts(const Name& x);
  Name AsBools(const Name& x);

  // The sizes of the axes [first, last), if x is a blob and they are the same in every run.
  std::optional<Integers> FixedSizes(const Name& x, int first, int last) const;
  // Returns the sizes of those axes at run time. They are a constant where possible, because OpenCV
  // can use only constant sizes.
  Name Sizes(const Name& x, int first, int last);
  // Returns 0, 1, ..., n - 1, where `size` is a list that holds only n.
  Name Counting(const Name& size);
  // Returns (height·width, 2): the column and the row of each cell in a grid whose `size` is
  // (height, width).
  Name Cells(const Name& size);

  Name Joined(const Names& parts, int axis = 0) { return Op("Concat", parts, {{"axis", axis}}); }
  Names EqualParts(const Name& x, int axis, int parts);
  Name Reshaped(const Name& x, const Integers& sizes) { return Op("Reshape", {x, Ints(sizes)}); }
  // Reshapes x, which has `rank` axes, by replacing the axes [first, last) with `sizes`. A size of
  // 0 copies x's size at that position.
  Name Reshaped(const Name& x, int rank, int first, int last, const Integers& sizes);
  Name Squeezed(const Name& x, int axis) { return AlongAxis("Squeeze", x, axis, 13, {}); }
  Name Unsqueezed(const Name& x, int axis) { return AlongAxis("Unsqueeze", x, axis, 13, {}); }
  Name Transposed(const Name& x, const Integers& order) {
    return Op("Transpose", {x}, {{"perm", order}});
  }
  Name Sliced(const Name& x, const Integers& axes, const Integers& begins, const Integers& ends);
  // Selects one entry along an axis, and removes that axis.
  Name Picked(const Name& x, int axis, int64_t index) {
    return Op("Gather", {x, Int(index)}, {{"axis", axis}});
  }
  // x with its entries along `axis` in the opposite order. `size` is their number, if it is fixed.
  Name Reversed(const Name& x, int axis, std::optional<int64_t> size);
  // Applies a reduction such as ReduceSum, to one axis at a time, because OpenCV gets some sets of
  // axes wrong.
  Name Reduced(const char* type, Name x, const Integers& axes, bool keeps_axes = true);
  Name Softmax(const Name& x, int rank, int axis);
  // One of `scales` and `sizes` is empty.
  Name Resized(const Name& x, const Name& scales, const Name& sizes,
               const std::vector<Attribute>& attributes);

  // Writes a Scan, which runs `step` for each entry along the first axis of the sequences. `step`
  // takes the states followed by those entries, and returns the next states followed by one entry
  // of the result. All are floats. Scan returns the last states, followed by the whole result.
  Names Scan(const Names& states, const Names& sequences,
             const std::function<Names(const Names&)>& step);

  // Renames results[i] to names[i]. A value that this writer did not make, or that is listed twice,
  // is first copied by an Identity.
  void Rename(const Names& results, const Names& names);

 protected:
  GraphWriter& graph() const { return graph_; }
  Name Fresh(const std::string& stem) { return graph_.Fresh(scope_ + '/' + stem); }

 private:
  // Writes an operator whose `axes` are an attribute before the operator set `since`, and an input
  // from then on.
  Name AlongAxis(const char* type, const Name& x, int64_t axis, int since,
                 std::vector<Attribute> attributes);
  Name AddConstant(const Shape& shape, int type, std::span<const std::byte> bytes);

  GraphWriter& graph_;
  std::string scope_;
  ::onnx::GraphProto* body_;  // Where operators go: the graph itself, or the body of a Scan.
  int first_operator_;
};

}  // namespace crema::onnx
