#include "onnx/export/interface.h"

#include <algorithm>

#include "proto/layer.pb.h"

namespace crema::onnx {
namespace {

// Infers every value's shape again, and passes each top's shape through change(node, shape).
// Returns an empty list if the net does not allow the changed shapes.
std::vector<Shape> InferAgain(const Model& model, std::span<const Node* const> nodes,
                              const std::function<Shape(const Node&, const Shape&)>& change) {
  std::vector<Shape> shapes;
  for (const Value& value : model.graph.values) shapes.push_back(value.shape);
  try {
    for (const Node* node : nodes) {
      const ModelLayer& declared = model.layers[node->layer];
      std::vector<Shape> bottoms;
      for (const Operand& bottom : node->bottoms) bottoms.push_back(shapes[bottom.id]);
      if (std::ranges::any_of(bottoms, [](const Shape& x) { return x.count() == 0; })) return {};
      const Signature signature = declared.layer->Infer(bottoms);
      if (!std::ranges::equal(signature.weights, declared.weight_shapes, {}, &WeightSpec::shape))
        return {};
      for (size_t i = 0; i < node->tops.size(); ++i) {
        Shape& top = shapes[node->tops[i]];
        top = change(*node, node->traits.is_input ? top : signature.tops[i]);
      }
    }
  } catch (const Error&) {
    return {};
  }
  return shapes;
}

bool IsRead(int id, std::span<const Node* const> nodes) {
  return std::ranges::any_of(nodes, [&](const Node* node) {
    return std::ranges::count(node->bottoms, id, &Operand::id) > 0;
  });
}

Shape Doubled(const Shape& shape, int axis) {
  return axis < shape.num_axes() ? shape.With(axis, 2 * shape[axis]) : shape;
}

Shape WithLargerBatch(const Shape& shape) { return Doubled(shape, 0); }

// Sides grow by a multiple of 64, so that a net's strides divide them as they did.
Shape WithLargerImages(const Shape& shape) {
  Shape larger = shape;
  for (int axis = 2; axis < shape.num_axes() && shape.count(2) > 1; ++axis)
    larger = larger.With(axis, shape[axis] + RoundUp(shape[axis], 64));
  return larger;
}

// A sequence is (steps, streams) or (steps, streams, features).
Shape WithMoreStreams(const Shape& shape) {
  return shape.num_axes() <= 3 ? Doubled(shape, 1) : shape;
}

}  // namespace

void DescribeArray(const Name& name, TensorProto::DataType type,
                   const std::vector<Dimension>& sizes, ValueInfoProto& info) {
  info.set_name(name);
  TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Dimension& size : sizes) {
    if (const auto* fixed = std::get_if<int64_t>(&size)) {
      shape.add_dim()->set_dim_value(*fixed);
    } else {
      shape.add_dim()->set_dim_param(std::get<std::string>(size));
    }
  }
}

Interface::Interface(const Model& model, std::span<const Node* const> nodes,
                     const ExportOptions& options)
    : values_(model.graph.values),
      has_fixed_batch_(options.has_fixed_shapes),
      follows_choice_(values_.size()) {
  bool is_recurrent = false;
  for (const Node* node : nodes) {
    if (node->traits.is_net_input) std::ranges::copy(node->tops, std::back_inserter(inputs_));
    is_recurrent |= !model.layers[node->layer].carried.empty();
    const bool follows = std::ranges::any_of(
        node->bottoms, [&](const Operand& bottom) { return follows_choice_[bottom.id]; });
    for (const int top : node->tops) follows_choice_[top] = follows || node->traits.chooses_shapes;
  }
  if (!options.outputs.empty()) std::erase_if(inputs_, [&](int id) { return !IsRead(id, nodes); });
  // Probes the sizes that depend on the data. A detector chooses the number of rows in (1, 1, rows,
  // 7), and other such layers choose their first axis.
  by_rows_ = InferAgain(model, nodes, [&](const Node& node, const Shape& top) {
    const bool detects = model.layers[node.layer].settings->type().ends_with("DetectionOutput");
    return node.traits.chooses_shapes ? Doubled(top, detects ? 2 : 0) : top;
  });
  if (options.has_fixed_shapes) return;
  const auto with_inputs = [&](Shape (*change)(const Shape&)) {
    return InferAgain(model, nodes, [&](const Node& node, const Shape& top) {
      return node.traits.is_net_input ? change(top) : top;
    });
  };
  by_batch_ = with_inputs(WithLargerBatch);
  by_size_ = with_inputs(WithLargerImages);
  if (is_recurrent) by_streams_ = with_inputs(WithMoreStreams);
}

void Interface::FixBatch() {
  has_fixed_batch_ = true;
  by_batch_.clear();
}

FreeAxes Interface::free_axes() const {
  return {!has_fixed_batch_, std::ranges::any_of(inputs_, [&](int id) {
            return !by_size_.empty() && by_size_[id] != values_[id].shape;
          })};
}

Integers Interface::FixedSizes(int id) const {
  Integers sizes = values_[id].shape.sizes();
  // If the batch is free but could not be probed, any axis may depend on it.
  const bool is_known = has_fixed_batch_ || !by_batch_.empty();
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (!is_known || IsFree(id, axis)) sizes[axis] = GraphWriter::kFree;
  }
  return sizes;
}

void Interface::Describe(int id, const Name& name, ValueInfoProto& info) const {
  const Shape& shape = values_[id].shape;
  std::vector<Dimension> sizes(shape.begin(), shape.end());
  for (int axis = 0; axis < shape.num_axes(); ++axis) {
    if (IsFree(id, axis)) sizes[axis] = axis == 0 && IsBatch(id) ? "batch" : Text(name, '_', axis);
  }
  DescribeArray(name, TensorProto::FLOAT, sizes, info);
}

bool Interface::Changes(const Probe& probe, int id, int axis) const {
  return !probe.empty() && probe[id][axis] != values_[id].shape[axis];
}

// Whether the values in the net, and not only the inputs' shapes, decide this size.
bool Interface::IsChosen(int id, int axis) const {
  return by_rows_.empty() ? follows_choice_[id] : Changes(by_rows_, id, axis);
}

bool Interface::IsFree(int id, int axis) const {
  return Changes(by_batch_, id, axis) || Changes(by_size_, id, axis) ||
         Changes(by_streams_, id, axis) || IsChosen(id, axis) ||
         (axis == 0 && by_batch_.empty() && !has_fixed_batch_);
}

// Whether the value's first axis is the batch. With several inputs, such as images and their
// regions, that is certain only for the first input.
bool Interface::IsBatch(int id) const {
  if (IsChosen(id, 0)) return false;
  if (inputs_.empty() || id == inputs_[0]) return true;
  const auto agrees = [&](const Probe& probe) {
    return probe.empty() || probe[id][0] == probe[inputs_[0]][0];
  };
  return inputs_.size() == 1 && values_[inputs_[0]].shape.num_axes() > 0 && !by_batch_.empty() &&
         agrees(by_batch_) && agrees(by_size_) && agrees(by_streams_);
}

}  // namespace crema::onnx
