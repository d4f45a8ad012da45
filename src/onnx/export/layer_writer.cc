#include "onnx/export/layer_writer.h"

#include <algorithm>
#include <numeric>

namespace crema::onnx {
namespace {

void WriteAttribute(const Attribute& attribute, AttributeProto& message) {
  message.set_name(attribute.name);
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    message.set_type(AttributeProto::INT);
    message.set_i(*integer);
  } else if (const auto* real = std::get_if<float>(&attribute.value)) {
    message.set_type(AttributeProto::FLOAT);
    message.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    message.set_type(AttributeProto::STRING);
    message.set_s(*text);
  } else {
    message.set_type(AttributeProto::INTS);
    for (const int64_t value : std::get<Integers>(attribute.value)) message.add_ints(value);
  }
}

}  // namespace

Integers Range(int64_t first, int64_t last) {
  Integers values(std::max<int64_t>(last - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

void RequireForm(bool holds, const char* what) { Require(holds, what, " has no ONNX form"); }

Name GraphWriter::Fresh(const std::string& stem) {
  Name name = stem;
  for (int number = 2; !Claim(name); ++number) name = Text(stem, '_', number);
  return name;
}

LayerWriter::LayerWriter(GraphWriter& graph, const Model& model, const Node& node,
                         const Names& names)
    : graph_(graph),
      model_(model),
      node_(node),
      names_(names),
      first_operator_(graph.message().node_size()) {}

Names LayerWriter::all_bottoms() const {
  Names all;
  for (int i = 0; i < bottoms(); ++i) all.push_back(bottom(i));
  return all;
}

std::vector<float> LayerWriter::weight_values(int i) const {
  const Blob& blob = *model_.weights[node_.weights[i].id].blob;
  const auto* first = static_cast<const float*>(blob.data().ReadHost());
  return {first, first + blob.count()};
}

Names LayerWriter::Ops(const char* type, const Names& inputs, int outputs,
                       const std::vector<Attribute>& attributes) {
  NodeProto& node = *graph_.message().add_node();
  node.set_op_type(type);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  for (int i = 0; i < outputs; ++i) node.add_output(graph_.Fresh(node_.name + '/' + type));
  node.set_name(node.output(0));
  for (const Attribute& attribute : attributes) WriteAttribute(attribute, *node.add_attribute());
  return {node.output().begin(), node.output().end()};
}

Name LayerWriter::AddConstant(const Shape& shape, TensorProto::DataType type, const void* data,
                              size_t bytes) {
  TensorProto& tensor = *graph_.message().add_initializer();
  tensor.set_name(graph_.Fresh(node_.name + "/constant"));
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  tensor.set_data_type(type);
  tensor.set_raw_data(data, bytes);
  return tensor.name();
}

Name LayerWriter::Floats(const Shape& shape, const std::vector<float>& values) {
  return AddConstant(shape, TensorProto::FLOAT, values.data(), values.size() * sizeof(float));
}

Name LayerWriter::Ints(const Integers& values) {
  return AddConstant({std::ssize(values)}, TensorProto::INT64, values.data(),
                     values.size() * sizeof(int64_t));
}

std::optional<Integers> LayerWriter::FixedSizes(const Name& x, int first, int last) const {
  const auto known = graph_.fixed_sizes.find(x);
  if (known == graph_.fixed_sizes.end()) return {};
  Integers sizes(known->second.begin() + first, known->second.begin() + last);
  if (std::ranges::count(sizes, GraphWriter::kFree) > 0) return {};
  return sizes;
}

Name LayerWriter::Sizes(const Name& x, int first, int last) {
  if (const std::optional<Integers> sizes = FixedSizes(x, first, last)) return Ints(*sizes);
  return Sliced(Op("Shape", {x}), {0}, {first}, {last});
}

Name LayerWriter::Reshaped(const Name& x, int rank, int first, int last, const Integers& sizes) {
  Integers leading(first, 0);
  leading.insert(leading.end(), sizes.begin(), sizes.end());
  return Op("Reshape",
            {x, last == rank ? Ints(leading) : Joined({Ints(leading), Sizes(x, last, rank)})});
}

Name LayerWriter::Sliced(const Name& x, const Integers& axes, const Integers& begins,
                         const Integers& ends) {
  return Op("Slice", {x, Ints(begins), Ints(ends), Ints(axes)});
}

Name LayerWriter::Reversed(const Name& x, int axis, std::optional<int64_t> size) {
  if (!size) return Op("Slice", {x, Ints({-1}), Ints({-INT64_MAX}), Ints({axis}), Ints({-1})});
  Integers order = Range(0, *size);  // OpenCV has no Slice that goes backward.
  std::ranges::reverse(order);
  return Op("Gather", {x, Ints(order)}, {{"axis", axis}});
}

Name LayerWriter::Reduced(std::string_view type, Name x, const Integers& axes, bool keeps_axes) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const Attribute keep = {"keepdims", int64_t{keeps_axes}};
    x = type == "ReduceSum" ? Op("ReduceSum", {x, Ints({*axis})}, {keep})
                            : Op("ReduceMean", {x}, {{"axes", Integers{*axis}}, keep});
  }
  return x;
}

Name LayerWriter::Affine(const Name& x, double scale, double shift) {
  const Name scaled = scale == 1 ? x : Op("Mul", {x, Float(scale)});
  return shift == 0 ? scaled : Op("Add", {scaled, Float(shift)});
}

void LayerWriter::Finish(const Names& results) {
  auto& nodes = *graph_.message().mutable_node();
  std::map<Name, Name> renamed;
  for (int i = 0; i < tops(); ++i) {
    const bool is_new = std::any_of(
        nodes.begin() + first_operator_, nodes.end(),
        [&](const NodeProto& node) { return std::ranges::count(node.output(), results[i]) > 0; });
    const Name result =
        is_new && !renamed.contains(results[i]) ? results[i] : Op("Identity", {results[i]});
    renamed[result] = names_[node_.tops[i]];
  }
  for (auto node = nodes.begin() + first_operator_; node != nodes.end(); ++node) {
    for (auto* links : {node->mutable_input(), node->mutable_output()}) {
      for (Name& name : *links) {
        if (renamed.contains(name)) name = renamed[name];
      }
    }
  }
}

}  // namespace crema::onnx
