#pragma once

#include <span>
#include <vector>

#include "onnx/export.h"
#include "onnx/export/operator_writer.h"
#include "onnx/schema.h"

namespace crema::onnx {

// Describes a file's inputs and outputs. It finds the free axes by probing: it enlarges some axes
// of the inputs, infers every shape again, and sees which sizes have changed.
class Interface {
 public:
  // `nodes` are those of the model that are to be written.
  Interface(const Model& model, std::span<const Node* const> nodes, const ExportOptions& options);

  // The tops of the Input layers, without any that the chosen outputs do not need.
  const std::vector<int>& inputs() const { return inputs_; }

  void FixBatch();
  void FixImageSize() { by_size_.clear(); }
  FreeAxes free_axes() const;

  // The value's sizes, with kFree for those that may change.
  Integers FixedSizes(int id) const;

  void Describe(int id, const Name& name, ValueInfoProto& info) const;

 private:
  // Every value's shape after some axes were enlarged. It is empty if the net does not allow that.
  using Probe = std::vector<Shape>;

  bool Changes(const Probe& probe, int id, int axis) const;
  bool IsChosen(int id, int axis) const;
  bool IsFree(int id, int axis) const;
  bool IsBatch(int id) const;

  const std::vector<Value>& values_;
  std::vector<int> inputs_;
  bool has_fixed_batch_;
  Probe by_batch_, by_size_, by_streams_, by_rows_;
  std::vector<bool> follows_choice_;  // Whether the value is downstream of a chooses_shapes layer.
};

// Describes an input or an output. A size is a number or, if it is free, a name.
using Dimension = std::variant<int64_t, std::string>;
void DescribeArray(const Name& name, TensorProto::DataType type,
                   const std::vector<Dimension>& sizes, ValueInfoProto& info);

}  // namespace crema::onnx
