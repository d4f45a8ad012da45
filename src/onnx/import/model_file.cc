#include "onnx/import/model_file.h"

#include <climits>
#include <cstring>

#include "core/check.h"
#include "core/half.h"
#include "io/files.h"
#include "io/proto/binary_proto.h"
#include "onnx/import/external_data.h"
#include "onnx/schema.h"
#include "runtime/simplify/refusals.h"

namespace crema::onnx_import {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;
using simplify::Printable;

constexpr int64_t kMaxFileBytes = INT_MAX;  // Protobuf's limit.
constexpr int64_t kMaxStoredValues = 1 << 29;
constexpr int kMaxOperators = 100000;

template <class T>
Value ConstantOf(const Shape& shape, Type type, std::vector<T> values) {
  auto shared = std::make_shared<const std::vector<T>>(std::move(values));
  if constexpr (std::is_same_v<T, float>) {
    return {shape, type, -1, std::move(shared)};
  } else {
    return {shape, type, -1, nullptr, std::move(shared)};
  }
}

class FileReader {
 public:
  explicit FileReader(const std::string& path) : path_(path) {}

  ModelFile Read(onnx::ModelProto& message) {
    ModelFile file;
    for (const auto& opset : message.opset_import()) {
      if (IsOwnDomain(opset.domain())) file.opset = opset.version();
    }
    Require(message.has_graph() && message.opset_import_size() > 0,
            "is not an ONNX model, or is damaged or cut short");
    onnx::GraphProto& graph = *message.mutable_graph();
    Require(graph.node_size() <= kMaxOperators, "is past the limit of ", kMaxOperators, " nodes");
    file.name = graph.name();
    for (TensorProto& tensor : *graph.mutable_initializer()) {
      file.initializers[tensor.name()] = WithErrorContext("tensor " + Printable(tensor.name()),
                                                          [&] { return ReadTensor(tensor); });
      TensorProto().Swap(&tensor);  // Frees it, so that the weights are never in memory twice.
    }
    for (const auto& sparse : graph.sparse_initializer())
      file.initializers[sparse.values().name()] = {.type = Type::kOther};
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (!file.initializers.contains(input.name())) file.inputs.push_back(ReadInput(input));
    }
    for (const onnx::ValueInfoProto& output : graph.output()) file.outputs.push_back(output.name());
    for (const onnx::NodeProto& node : graph.node()) {
      file.operators.push_back(
          WithErrorContext("node " + Printable(node.name()), [&] { return ReadOperator(node); }));
    }
    return file;
  }

 private:
  static bool IsOwnDomain(const std::string& domain) {
    return domain.empty() || domain == "ai.onnx";
  }

  static GraphInput ReadInput(const onnx::ValueInfoProto& info) {
    const onnx::TypeProto::Tensor& tensor = info.type().tensor_type();
    GraphInput input{info.name(), TypeOf(tensor.elem_type())};
    if (tensor.has_shape()) input.sizes.emplace();
    for (const auto& dim : tensor.shape().dim()) {
      const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;
      input.sizes->push_back(is_fixed ? dim.dim_value() : GraphInput::kFree);
    }
    return input;
  }

  Operator ReadOperator(const onnx::NodeProto& node) {
    Operator op{IsOwnDomain(node.domain()) ? node.op_type() : node.domain() + '.' + node.op_type(),
                node.name(),
                {node.input().begin(), node.input().end()},
                {node.output().begin(), node.output().end()}};
    for (const AttributeProto& attribute : node.attribute())
      op.attributes[attribute.name()] = ReadAttribute(attribute);
    return op;
  }

  Attribute ReadAttribute(const AttributeProto& a) {
    switch (a.type()) {
      case AttributeProto::INT:
        return int64_t{a.i()};
      case AttributeProto::FLOAT:
        return a.f();
      case AttributeProto::STRING:
        return a.s();
      case AttributeProto::INTS:
        return ConstantOf<double>({a.ints_size()}, Type::kInteger,
                                  {a.ints().begin(), a.ints().end()});
      case AttributeProto::FLOATS:
        return ConstantOf<float>({a.floats_size()}, Type::kReal,
                                 {a.floats().begin(), a.floats().end()});
      case AttributeProto::TENSOR:
        return ReadTensor(a.t());
      default:
        return {};
    }
  }

  Value ReadTensor(const TensorProto& t) {
    switch (t.data_type()) {
      case TensorProto::FLOAT:
        return Decode<float, float>(t, t.float_data());
      case TensorProto::DOUBLE:
        return Decode<double, float>(t, t.double_data());
      case TensorProto::FLOAT16:
        return Decode<Float16, float>(t, t.int32_data());
      case TensorProto::INT64:
        return Decode<int64_t, double>(t, t.int64_data());
      case TensorProto::INT32:
        return Decode<int32_t, double>(t, t.int32_data());
      case TensorProto::INT16:
        return Decode<int16_t, double>(t, t.int32_data());
      case TensorProto::INT8:
        return Decode<int8_t, double>(t, t.int32_data());
      case TensorProto::UINT64:
        return Decode<uint64_t, double>(t, t.uint64_data());
      case TensorProto::UINT32:
        return Decode<uint32_t, double>(t, t.uint64_data());
      case TensorProto::UINT16:
        return Decode<uint16_t, double>(t, t.int32_data());
      case TensorProto::UINT8:
      case TensorProto::BOOL:
        return Decode<uint8_t, double>(t, t.int32_data());
      default:
        return {.type = Type::kOther};
    }
  }

  // The values are in `list`, or else as little-endian bytes in the message or in another file.
  template <class Stored, class Kept, class List>
  Value Decode(const TensorProto& tensor, const List& list) {
    const Shape shape(Integers(tensor.dims().begin(), tensor.dims().end()));
    const int64_t count = shape.count(), bytes = count * int64_t{sizeof(Stored)};
    stored_values_ += count;
    Require(stored_values_ <= kMaxStoredValues, "its shape ", shape,
            " takes the weights past the limit of ", kMaxStoredValues, " values");
    const bool is_external = tensor.data_location() == TensorProto::EXTERNAL;
    const bool is_raw = is_external || tensor.has_raw_data();
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    const std::string external = is_external ? ReadExternalData(path_, entries, bytes) : "";
    const std::string& raw = is_external ? external : tensor.raw_data();
    Require(is_raw ? std::ssize(raw) == bytes : list.size() == count, "its shape is ", shape,
            ", but it holds ", is_raw ? raw.size() / sizeof(Stored) : list.size(), " values");
    std::vector<Kept> values(count);
    for (int64_t i = 0; i < count; ++i) {
      Stored value;
      if (is_raw) {
        std::memcpy(static_cast<void*>(&value), raw.data() + i * sizeof value, sizeof value);
      } else if constexpr (std::is_same_v<Stored, Float16>) {
        value = std::bit_cast<Float16>(static_cast<uint16_t>(list[i]));
      } else {
        value = static_cast<Stored>(list[i]);
      }
      values[i] = static_cast<Kept>(value);
    }
    return ConstantOf(shape, TypeOf(tensor.data_type()), std::move(values));
  }

  const std::string& path_;
  int64_t stored_values_ = 0;
};

}  // namespace

Type TypeOf(int64_t data_type) {
  switch (data_type) {
    case TensorProto::FLOAT:
    case TensorProto::DOUBLE:
    case TensorProto::FLOAT16:
      return Type::kReal;
    case TensorProto::INT64:
    case TensorProto::INT32:
    case TensorProto::INT16:
    case TensorProto::INT8:
    case TensorProto::UINT64:
    case TensorProto::UINT32:
    case TensorProto::UINT16:
    case TensorProto::UINT8:
      return Type::kInteger;
    case TensorProto::BOOL:
      return Type::kBool;
    default:
      return Type::kOther;
  }
}

ModelFile ModelFile::Read(const std::string& path) {
  Require(FileVersion::Of(path).bytes <= kMaxFileBytes, path, ": is past the limit of 2 GiB");
  onnx::ModelProto message;
  ReadBinaryProto(path, "an ONNX model", message);
  return WithErrorContext(path, [&] { return FileReader(path).Read(message); });
}

}  // namespace crema::onnx_import
