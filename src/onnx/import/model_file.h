// An ONNX file as plain structures, so that only its reader needs the protobuf messages.
#pragma once

#include <map>

#include "onnx/import/value.h"

namespace crema::onnx_import {

// An attribute of a type that no importer reads, such as a graph, is a monostate.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, Value>;

struct Operator {
  std::string type;  // Prefixed with its domain, unless that is ONNX's own.
  std::string name;
  std::vector<std::string> inputs, outputs;     // An omitted optional one has an empty name.
  std::map<std::string, Attribute> attributes;  // A list of numbers is a constant with one axis.
};

struct GraphInput {
  static constexpr int64_t kFree = -1;

  std::string name;
  Type type;
  std::optional<Integers> sizes;
};

struct ModelFile {
  // Throws, naming the file, if it is damaged or past a limit.
  static ModelFile Read(const std::string& path);

  std::string name;
  int64_t opset = 0;
  std::vector<GraphInput> inputs;  // Without those that are initializers too.
  std::vector<std::string> outputs;
  std::map<std::string, Value> initializers;
  std::vector<Operator> operators;
};

}  // namespace crema::onnx_import
