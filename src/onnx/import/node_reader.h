#pragma once

#include <set>

#include "core/check.h"
#include "onnx/import/model_file.h"

namespace crema::onnx_import {

// A value of the graph, and the operator that gave it.
struct Known {
  Value value;
  const Operator* source = nullptr;
};
using Scope = std::map<std::string, Known>;

// One node of the graph, and the means to write its layers. It records which inputs and attributes
// the importer reads, because one that is overlooked might change the result.
class NodeReader : public Builder {
 public:
  NodeReader(Draft& target, const Scope& scope, int64_t opset)
      : Builder(target), scope_(scope), opset_(opset) {}

  void Begin(const Operator& op);
  // Throws if the node has an input or an attribute that was not read.
  void RequireAllRead() const;

  int64_t opset() const { return opset_; }
  const std::string& type() const { return op_->type; }
  int inputs() const { return static_cast<int>(op_->inputs.size()); }
  int outputs() const { return static_cast<int>(op_->outputs.size()); }

  bool has_input(int i) const { return i < inputs() && !op_->inputs[i].empty(); }
  const Value& input(int i = 0);
  // These return an input that must be floating-point, as a value or as a blob.
  const Value& real(int i = 0);
  int blob(int i = 0) { return BlobOf(real(i)); }
  // Returns the first input's blob, which must be floating-point and (N, C, ...) with at least one
  // spatial axis.
  int images();
  // Inputs that must be constant.
  Array array(int i);
  double scalar(int i, double otherwise);
  Integers integers(int i);
  void IgnoreInput(int i) { read_inputs_.insert(i); }
  // Returns the node that produced input `i` if its type is `source_type`, and otherwise null.
  const Operator* source(int i, std::string_view source_type) const;
  const std::string& input_name(int i) const { return op_->inputs[i]; }
  const Value& Find(const std::string& name) const { return scope_.at(name).value; }

  bool has(const std::string& name) const { return op_->attributes.contains(name); }
  int64_t Int(const std::string& name, int64_t otherwise);
  double Float(const std::string& name, float otherwise);
  std::string String(const std::string& name, const std::string& otherwise);
  Integers Ints(const std::string& name, const Integers& otherwise = {});
  const Value& Tensor(const std::string& name);
  void Ignore(const std::string& name) { read_attributes_.insert(name); }
  // A list that is an attribute in older opsets, and input `i` in newer ones.
  Integers List(const std::string& name, int i) { return has_input(i) ? integers(i) : Ints(name); }
  // The `axis` attribute, as an axis of the first input.
  int Axis(int64_t otherwise) { return input().shape.Axis(Int("axis", otherwise)); }

  // Wraps a blob as the node's only result.
  Values Give(int blob, Type result_type = Type::kReal) const {
    return {OfBlob(blob, result_type)};
  }

 private:
  template <class T>
  const T* Read(const std::string& name);

  const Scope& scope_;
  int64_t opset_;
  const Operator* op_ = nullptr;
  std::set<int> read_inputs_;
  std::set<std::string> read_attributes_;
};

// Returns the values of an integer constant, for use as sizes or indices.
Integers IntegersOf(const Value& constant);
// Resolves negative axes of `shape`, where -1 is the last. Throws if an axis is listed twice.
Integers AxesOf(const Shape& shape, Integers axes);

// Pads each axis of x as ONNX's Pad does. The mode "constant" pads with zeros.
Value Padded(NodeReader& n, Value x, const Integers& before, const Integers& after,
             const std::string& mode);

struct Importer {
  static constexpr int kAll = 1 << 30;

  // Only this many inputs, the first ones, may depend on the net's inputs.
  int varying_inputs;
  std::function<Values(NodeReader&)> import;
};
using Importers = std::map<std::string, Importer>;

void AddActivationImporters(Importers& importers);
void AddArithmeticImporters(Importers& importers);
void AddConstantImporters(Importers& importers);
void AddNormalizationImporters(Importers& importers);
void AddResizeImporters(Importers& importers);
void AddSelectionImporters(Importers& importers);
void AddShapeImporters(Importers& importers);
void AddWindowImporters(Importers& importers);

}  // namespace crema::onnx_import
