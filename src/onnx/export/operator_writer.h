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
  bool Claim(const Name& name) { return !name.empty() && taken_.insert(name).second; }
  Name Fresh(const std::string& stem);

  // For each of the model's values, the sizes that are the same in every run. Others are kFree.
  static constexpr int64_t kFree = -1;
  std::map<Name, Integers> fixed_sizes;

  // An array (1, streams, size) that a layer carries from one run to the next. The caller may give
  // it, and gets it back.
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

  // Value by value.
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
  // The sizes that those axes have when the model runs. OpenCV can only use fixed ones.
  Name Sizes(const Name& x, int first, int last);
  // The integers from 0 up to but not including the one in `size`.
  Name Counting(const Name& size);
  // (height·width, 2): the column and the row of each cell of a grid, whose `size` has those two.
  Name Cells(const Name& size);

  Name Joined(const Names& parts, int axis = 0) { return Op("Concat", parts, {{"axis", axis}}); }
  Names EqualParts(const Name& x, int axis, int parts);
  Name Reshaped(const Name& x, const Integers& sizes) { return Op("Reshape", {x, Ints(sizes)}); }
  // x, which has `rank` axes, with those in [first, last) replaced. A size of 0 is copied.
  Name Reshaped(const Name& x, int rank, int first, int last, const Integers& sizes);
  Name Squeezed(const Name& x, int axis) { return AlongAxis("Squeeze", x, axis, 13, {}); }
  Name Unsqueezed(const Name& x, int axis) { return AlongAxis("Unsqueeze", x, axis, 13, {}); }
  Name Transposed(const Name& x, const Integers& order) {
    return Op("Transpose", {x}, {{"perm", order}});
  }
  Name Sliced(const Name& x, const Integers& axes, const Integers& begins, const Integers& ends);
  // One entry along an axis, without that axis.
  Name Picked(const Name& x, int axis, int64_t index) {
    return Op("Gather", {x, Int(index)}, {{"axis", axis}});
  }
  // x with its entries along `axis` in the opposite order. `size` is their number, if it is fixed.
  Name Reversed(const Name& x, int axis, std::optional<int64_t> size);
  // ReduceSum or its like, over one axis at a time, since OpenCV gets some sets of axes wrong.
  Name Reduced(const char* type, Name x, const Integers& axes, bool keeps_axes = true);
  Name Softmax(const Name& x, int rank, int axis);
  // One of `scales` and `sizes` is empty.
  Name Resized(const Name& x, const Name& scales, const Name& sizes,
               const std::vector<Attribute>& attributes);

  // Runs `step` for each entry along the first axis of the sequences. It takes the states and then
  // those entries, and returns the next states and then one entry of a result. All are floats.
  // Returns the last states, and then the result.
  Names Scan(const Names& states, const Names& sequences,
             const std::function<Names(const Names&)>& step);

  // Gives values that this writer made, or else copies of them, other names.
  void Rename(const Names& results, const Names& names);

 protected:
  GraphWriter& graph() const { return graph_; }
  Name Fresh(const std::string& stem) { return graph_.Fresh(scope_ + '/' + stem); }

 private:
  // An operator whose `axes` are an attribute before the operator set `since`, and then an input.
  Name AlongAxis(const char* type, const Name& x, int64_t axis, int since,
                 std::vector<Attribute> attributes);
  Name AddConstant(const Shape& shape, int type, std::span<const std::byte> bytes);

  GraphWriter& graph_;
  std::string scope_;
  ::onnx::GraphProto* body_;  // Where operators go: the graph itself, or the body of a Scan.
  int first_operator_;
};

}  // namespace crema::onnx
