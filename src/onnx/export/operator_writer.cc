#include "onnx/export/operator_writer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "onnx/schema.h"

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

void DeclareFloats(const Name& name, ValueInfoProto& info) {
  info.set_name(name);
  info.mutable_type()->mutable_tensor_type()->set_elem_type(TensorProto::FLOAT);
}

}  // namespace

Integers Range(int64_t first, int64_t last) {
  Integers values(std::max<int64_t>(last - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Name GraphWriter::Fresh(const std::string& stem) {
  Name name = stem;
  for (int number = 2; !Claim(name); ++number) name = stem + '_' + std::to_string(number);
  return name;
}

OperatorWriter::OperatorWriter(GraphWriter& graph, std::string scope)
    : graph_(graph),
      scope_(std::move(scope)),
      body_(&graph.message()),
      first_operator_(body_->node_size()) {}

Names OperatorWriter::Ops(const char* type, const Names& inputs, int outputs,
                          const std::vector<Attribute>& attributes) {
  NodeProto& node = *body_->add_node();
  node.set_op_type(type);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  for (int i = 0; i < outputs; ++i) node.add_output(Fresh(type));
  node.set_name(node.output(0));
  for (const Attribute& attribute : attributes) WriteAttribute(attribute, *node.add_attribute());
  return {node.output().begin(), node.output().end()};
}

Name OperatorWriter::AlongAxis(const char* type, const Name& x, int64_t axis, int since,
                               std::vector<Attribute> attributes) {
  if (opset() >= since) return Op(type, {x, Ints({axis})}, attributes);
  attributes.push_back({"axes", Integers{axis}});
  return Op(type, {x}, attributes);
}

Name OperatorWriter::AddConstant(const Shape& shape, int type, std::span<const std::byte> bytes) {
  TensorProto& tensor = *graph_.message().add_initializer();
  tensor.set_name(Fresh("constant"));
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  tensor.set_data_type(type);
  if (!bytes.empty()) tensor.set_raw_data(bytes.data(), bytes.size());
  return tensor.name();
}

Name OperatorWriter::Floats(const Shape& shape, const std::vector<float>& values) {
  return AddConstant(shape, TensorProto::FLOAT, std::as_bytes(std::span(values)));
}

Name OperatorWriter::Ints(const Integers& values) {
  return AddConstant({std::ssize(values)}, TensorProto::INT64, std::as_bytes(std::span(values)));
}

Name OperatorWriter::Int(int64_t value) {
  return AddConstant({}, TensorProto::INT64, std::as_bytes(std::span(&value, 1)));
}

Name OperatorWriter::Bytes(const Shape& shape, const std::vector<uint8_t>& values) {
  return AddConstant(shape, TensorProto::UINT8, std::as_bytes(std::span(values)));
}

Name OperatorWriter::Affine(const Name& x, double scale, double shift) {
  const Name scaled = scale == 1 ? x : Mul(x, Float(scale));
  return shift == 0 ? scaled : Add(scaled, Float(shift));
}

Name OperatorWriter::AsFloats(const Name& x) {
  return Op("Cast", {x}, {{"to", int64_t{TensorProto::FLOAT}}});
}

Name OperatorWriter::AsInts(const Name& x) {
  return Op("Cast", {x}, {{"to", int64_t{TensorProto::INT64}}});
}

Name OperatorWriter::AsBools(const Name& x) {
  return Op("Cast", {x}, {{"to", int64_t{TensorProto::BOOL}}});
}

std::optional<Integers> OperatorWriter::FixedSizes(const Name& x, int first, int last) const {
  const auto known = graph_.fixed_sizes.find(x);
  if (known == graph_.fixed_sizes.end()) return {};
  Integers sizes(known->second.begin() + first, known->second.begin() + last);
  if (std::ranges::count(sizes, GraphWriter::kFree) > 0) return {};
  return sizes;
}

Name OperatorWriter::Sizes(const Name& x, int first, int last) {
  if (const std::optional<Integers> sizes = FixedSizes(x, first, last)) return Ints(*sizes);
  return Sliced(Op("Shape", {x}), {0}, {first}, {last});
}

Name OperatorWriter::Counting(const Name& size) {
  return Op("Range", {Int(0), Squeezed(size, 0), Int(1)});
}

Name OperatorWriter::Cells(const Name& size) {
  const Name height = Sliced(size, {0}, {0}, {1}), width = Sliced(size, {0}, {1}, {2});
  const Name cell = Unsqueezed(Counting(Mul(height, width)), 1);
  return AsFloats(Joined({Op("Mod", {cell, width}), Div(cell, width)}, 1));
}

Names OperatorWriter::EqualParts(const Name& x, int axis, int parts) {
  if (opset() < 18) return Ops("Split", {x}, parts, {{"axis", axis}});
  return Ops("Split", {x}, parts, {{"axis", axis}, {"num_outputs", parts}});
}

Name OperatorWriter::Reshaped(const Name& x, int rank, int first, int last, const Integers& sizes) {
  Integers leading(first, 0);
  leading.insert(leading.end(), sizes.begin(), sizes.end());
  return Op("Reshape",
            {x, last == rank ? Ints(leading) : Joined({Ints(leading), Sizes(x, last, rank)})});
}

Name OperatorWriter::Sliced(const Name& x, const Integers& axes, const Integers& begins,
                            const Integers& ends) {
  return Op("Slice", {x, Ints(begins), Ints(ends), Ints(axes)});
}

Name OperatorWriter::Reversed(const Name& x, int axis, std::optional<int64_t> size) {
  if (!size) return Op("Slice", {x, Ints({-1}), Ints({-INT64_MAX}), Ints({axis}), Ints({-1})});
  Integers order = Range(0, *size);  // OpenCV has no Slice with a negative step.
  std::ranges::reverse(order);
  return Op("Gather", {x, Ints(order)}, {{"axis", axis}});
}

Name OperatorWriter::Reduced(const char* type, Name x, const Integers& axes, bool keeps_axes) {
  const int since = std::string_view(type) == "ReduceSum" ? 13 : 18;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
    x = AlongAxis(type, x, *axis, since, {{"keepdims", int64_t{keeps_axes}}});
  return x;
}

// Before operator set 13, Softmax spans its axis and all the later ones.
Name OperatorWriter::Softmax(const Name& x, int rank, int axis) {
  if (opset() >= 13 || axis == rank - 1) return Op("Softmax", {x}, {{"axis", axis}});
  Integers order = Range(0, rank);
  std::swap(order[axis], order.back());
  return Transposed(Op("Softmax", {Transposed(x, order)}, {{"axis", rank - 1}}), order);
}

// Before operator set 13, an input that is not used must be an empty array.
Name OperatorWriter::Resized(const Name& x, const Name& scales, const Name& sizes,
                             const std::vector<Attribute>& attributes) {
  const Name unused = opset() >= 13 ? Name() : Floats({0}, {});
  return Op("Resize", sizes.empty() ? Names{x, unused, scales} : Names{x, unused, unused, sizes},
            attributes);
}

Names OperatorWriter::Scan(const Names& states, const Names& sequences,
                           const std::function<Names(const Names&)>& step) {
  Names inputs = states, entries;
  inputs.insert(inputs.end(), sequences.begin(), sequences.end());
  GraphProto body;
  body.set_name(Fresh("step"));
  while (entries.size() < inputs.size())
    DeclareFloats(entries.emplace_back(Fresh("entry")), *body.add_input());
  GraphProto* outer = std::exchange(body_, &body);
  // Each output goes through an Identity, because a body's outputs must be distinct, and the result
  // is often one of the states.
  for (const Name& output : step(entries))
    DeclareFloats(Op("Identity", {output}), *body.add_output());
  body_ = outer;

  Names outputs =
      Ops("Scan", inputs, body.output_size(), {{"num_scan_inputs", std::ssize(sequences)}});
  AttributeProto& attribute = *body_->mutable_node()->rbegin()->add_attribute();
  attribute.set_name("body");
  attribute.set_type(AttributeProto::GRAPH);
  *attribute.mutable_g() = std::move(body);
  return outputs;
}

void OperatorWriter::Rename(const Names& results, const Names& names) {
  auto& nodes = *body_->mutable_node();
  std::map<Name, Name> renamed;
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_new = std::any_of(
        nodes.begin() + first_operator_, nodes.end(),
        [&](const NodeProto& node) { return std::ranges::count(node.output(), results[i]) > 0; });
    const Name result =
        is_new && !renamed.contains(results[i]) ? results[i] : Op("Identity", {results[i]});
    renamed[result] = names[i];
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
