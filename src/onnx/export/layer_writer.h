#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "onnx/schema.h"
#include "proto/layer.pb.h"
#include "runtime/model.h"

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

// An ONNX graph, and the names that are taken in it.
class GraphWriter {
 public:
  explicit GraphWriter(GraphProto& message) : message_(message) {}

  GraphProto& message() { return message_; }
  bool Claim(const Name& name) { return !name.empty() && taken_.insert(name).second; }
  Name Fresh(const std::string& stem);

  // For each of the model's values, the sizes that are the same in every run. Others are kFree.
  static constexpr int64_t kFree = -1;
  std::map<Name, Integers> fixed_sizes;

 private:
  GraphProto& message_;
  std::set<Name> taken_;
};

// One layer of a model, and the means to write its operators.
class LayerWriter {
 public:
  // `names` has one for each of the model's values.
  LayerWriter(GraphWriter& graph, const Model& model, const Node& node, const Names& names);

  const proto::LayerParameter& settings() const { return *model_.layers[node_.layer].settings; }
  int bottoms() const { return static_cast<int>(node_.bottoms.size()); }
  int tops() const { return static_cast<int>(node_.tops.size()); }
  int weights() const { return static_cast<int>(node_.weights.size()); }
  Name bottom(int i = 0) const { return names_[node_.bottoms[i].id]; }
  Names all_bottoms() const;
  const Shape& shape(int i = 0) const { return model_.graph.values[node_.bottoms[i].id].shape; }
  const Shape& top_shape(int i = 0) const { return model_.graph.values[node_.tops[i]].shape; }
  int num_axes() const { return shape().num_axes(); }
  const Shape& weight_shape(int i) const { return model_.layers[node_.layer].weight_shapes[i]; }
  std::vector<float> weight_values(int i) const;
  std::optional<double> stored_factor() const { return model_.layers[node_.layer].factor(); }
  // Whether it works as in training, which its own `phase` can ask for.
  bool training() const { return settings().has_phase() && settings().phase() == proto::TRAIN; }

  Name Op(const char* type, const Names& inputs, const std::vector<Attribute>& attributes = {}) {
    return Ops(type, inputs, 1, attributes)[0];
  }
  Names Ops(const char* type, const Names& inputs, int outputs,
            const std::vector<Attribute>& attributes = {});

  // Constants.
  Name Floats(const Shape& shape, const std::vector<float>& values);
  Name Float(double value) { return Floats({}, {static_cast<float>(value)}); }
  Name Ints(const Integers& values);
  Name Weight(int i) { return Weight(i, weight_shape(i)); }
  Name Weight(int i, const Shape& shape) { return Floats(shape, weight_values(i)); }

  // The sizes of the axes [first, last), if x is a bottom and they are the same in every run.
  std::optional<Integers> FixedSizes(const Name& x, int first, int last) const;
  // The sizes that those axes have when the model runs. OpenCV can only use fixed ones.
  Name Sizes(const Name& x, int first, int last);
  // The sizes, one after another.
  Name Joined(const Names& sizes) { return Op("Concat", sizes, {{"axis", 0}}); }
  // x, which has `rank` axes, with those in [first, last) replaced. A size of 0 is copied.
  Name Reshaped(const Name& x, int rank, int first, int last, const Integers& sizes);
  Name Sliced(const Name& x, const Integers& axes, const Integers& begins, const Integers& ends);
  // x with its entries along `axis` in the opposite order. `size` is their number, if it is fixed.
  Name Reversed(const Name& x, int axis, std::optional<int64_t> size);
  // ReduceSum or ReduceMean, over one axis at a time, since OpenCV gets some sets of axes wrong.
  Name Reduced(std::string_view type, Name x, const Integers& axes, bool keeps_axes = true);
  // scale·x + shift
  Name Affine(const Name& x, double scale, double shift);

  // Gives the results the names of the layer's tops.
  void Finish(const Names& results);

  bool needs_fixed_size = false;

 private:
  Name AddConstant(const Shape& shape, TensorProto::DataType type, const void* data, size_t bytes);

  GraphWriter& graph_;
  const Model& model_;
  const Node& node_;
  const Names& names_;
  int first_operator_;
};

// Throws unless it holds: `what` is a part of the layer's settings.
void RequireForm(bool holds, const char* what);

}  // namespace crema::onnx
