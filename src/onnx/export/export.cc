#include "onnx/export.h"

#include <algorithm>

#include "io/files.h"
#include "io/proto/binary_proto.h"
#include "io/proto/definitions.h"
#include "onnx/export/exporters.h"

namespace crema::onnx {
namespace {

// The oldest versions that have Softmax along one axis, so that older runtimes read the file.
constexpr int kIrVersion = 7, kOpset = 13;

const Exporters& AllExporters() {
  static const Exporters exporters = [] {
    Exporters all;
    AddActivationExporters(all);
    AddLinearExporters(all);
    AddNormalizationExporters(all);
    AddResizingExporters(all);
    AddShapeExporters(all);
    AddWindowExporters(all);
    return all;
  }();
  return exporters;
}

std::vector<int> InputsOf(const Model& model) {
  std::vector<int> inputs;
  for (const Node& node : model.graph.nodes) {
    if (node.traits.is_reshapable) std::ranges::copy(node.tops, std::back_inserter(inputs));
  }
  return inputs;
}

// Of the values that share a name, an input keeps it, and failing that the last.
std::vector<std::string> NameValues(const Model& model, GraphWriter& graph) {
  const std::vector<Value>& values = model.graph.values;
  std::vector<std::string> names(values.size());
  const auto offer = [&](int id) {
    if (names[id].empty() && graph.Claim(values[id].name)) names[id] = values[id].name;
  };
  for (const int id : InputsOf(model)) offer(id);
  for (int id = static_cast<int>(values.size()) - 1; id >= 0; --id) offer(id);
  for (const Node& node : model.graph.nodes) {
    for (const int top : node.tops) {
      if (names[top].empty()) names[top] = graph.Fresh(values[top].name + '/' + node.name);
    }
  }
  return names;
}

// Every value's shape once the inputs' are changed, or nothing if the net does not allow that.
std::vector<Shape> Probe(Model& model, const std::function<Shape(const Shape&)>& change) {
  std::vector<std::pair<Blob*, Shape>> declared;
  std::vector<Shape> shapes;
  try {
    for (const int id : InputsOf(model)) {
      Blob& blob = *model.blobs[id];
      blob.Reshape(change(declared.emplace_back(&blob, blob.shape()).second));
    }
    model.Reshape({});
    for (const Value& value : model.graph.values) shapes.push_back(value.shape);
  } catch (const Error&) {
    shapes.clear();
  }
  for (const auto& [blob, shape] : declared) blob->Reshape(shape);
  model.Reshape({});
  return shapes;
}

// Sides grow by a multiple of 64, so that a net's strides divide them as they did.
Shape WithLargerImages(const Shape& shape) {
  Shape larger = shape;
  for (int axis = 2; axis < shape.num_axes() && shape.count(2) > 1; ++axis)
    larger = larger.With(axis, shape[axis] + RoundUp(shape[axis], 64));
  return larger;
}

Shape WithLargerBatch(const Shape& shape) {
  return shape.num_axes() > 0 ? shape.With(0, 2 * shape[0]) : shape;
}

// Describes the inputs and outputs. An axis is free if it is the first, or if a probe changed it.
class Interface {
 public:
  Interface(Model& model, bool has_fixed_shapes)
      : values_(model.graph.values), inputs_(InputsOf(model)), has_fixed_shapes_(has_fixed_shapes) {
    if (has_fixed_shapes) return;
    by_batch_ = Probe(model, WithLargerBatch);
    by_size_ = Probe(model, WithLargerImages);
  }

  void FixImageSize() { by_size_.clear(); }
  bool has_free_size() const {
    return std::ranges::any_of(
        inputs_, [&](int id) { return !by_size_.empty() && by_size_[id] != values_[id].shape; });
  }

  // The value's sizes, with kFree for those that may change.
  Integers FixedSizes(int id) const {
    Integers sizes = values_[id].shape.sizes();
    // With no probe of the batch, any axis may follow it.
    const bool is_known = has_fixed_shapes_ || !by_batch_.empty();
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      if (!is_known || IsFree(id, axis)) sizes[axis] = GraphWriter::kFree;
    }
    return sizes;
  }

  void Describe(int id, const std::string& name, ValueInfoProto& info) const {
    info.set_name(name);
    TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(TensorProto::FLOAT);
    TensorShapeProto& dims = *tensor.mutable_shape();
    const Shape& shape = values_[id].shape;
    for (int axis = 0; axis < shape.num_axes(); ++axis) {
      if (!IsFree(id, axis)) {
        dims.add_dim()->set_dim_value(shape[axis]);
      } else {
        dims.add_dim()->set_dim_param(axis == 0 && IsBatch(id) ? "batch" : Text(name, '_', axis));
      }
    }
  }

 private:
  bool IsFree(int id, int axis) const {
    const auto changes = [&](const std::vector<Shape>& probed) {
      return !probed.empty() && probed[id][axis] != values_[id].shape[axis];
    };
    return changes(by_batch_) || changes(by_size_) ||
           (axis == 0 && by_batch_.empty() && !has_fixed_shapes_);
  }

  // With several inputs, such as images and their regions, only the first's first axis is sure to
  // be.
  bool IsBatch(int id) const {
    if (inputs_.empty() || id == inputs_[0]) return true;
    const auto agree = [&](const std::vector<Shape>& probed) {
      return probed[id][0] == probed[inputs_[0]][0];
    };
    return inputs_.size() == 1 && values_[inputs_[0]].shape.num_axes() > 0 && !by_batch_.empty() &&
           agree(by_batch_) && (by_size_.empty() || agree(by_size_));
  }

  const std::vector<Value>& values_;
  std::vector<int> inputs_;
  bool has_fixed_shapes_;
  std::vector<Shape> by_batch_, by_size_;
};

}  // namespace

void RequireExporters(const NetDefinition& definition) {
  for (const ModelLayer& layer : Model::Outline(definition, {.backward = false}).layers) {
    const std::string& type = layer.settings->type();
    layer.WithErrorContext([&] {
      RequireField(type == "Input" || AllExporters().contains(type), "type", Quoted(type),
                   " has no ONNX form",
                   layer.settings->bottom().empty()
                       ? "; export a deploy net, which has an Input layer"
                       : "");
    });
  }
}

bool Export(Model& model, const std::string& path, bool has_fixed_shapes) {
  ModelProto file;
  file.set_ir_version(kIrVersion);
  file.set_producer_name("crema");
  file.add_opset_import()->set_version(kOpset);
  GraphProto& message = *file.mutable_graph();
  message.set_name(model.name.empty() ? "net" : model.name);

  GraphWriter graph(message);
  const std::vector<std::string> names = NameValues(model, graph);
  Interface interface(model, has_fixed_shapes);
  for (int id = 0; id < std::ssize(names); ++id)
    graph.fixed_sizes[names[id]] = interface.FixedSizes(id);
  for (const Node& node : model.graph.nodes) {
    if (node.traits.is_reshapable) continue;
    model.layers[node.layer].WithErrorContext([&] {
      LayerWriter layer(graph, model, node, names);
      layer.Finish(AllExporters().at(layer.settings().type())(layer));
      if (layer.needs_fixed_size) interface.FixImageSize();
    });
  }

  for (const int id : InputsOf(model)) interface.Describe(id, names[id], *message.add_input());
  for (const Value& value : model.graph.values) {
    if (value.is_output)
      interface.Describe(value.source, names[value.source], *message.add_output());
  }
  PrepareToWrite(path);
  WriteBinaryProto(path, file);
  return interface.has_free_size();
}

}  // namespace crema::onnx
