#include "runtime/model.h"

namespace crema {
namespace {

// A layer keeps the state that it carries between runs, such as an LSTM's cells, when the net is
// reshaped. The state is reset to zeros only if its own shape changes.
void ReshapeCarriedState(ModelLayer& declared, const std::vector<Shape>& shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    Blob& blob = *declared.carried[i];
    if (blob.shape() == shapes[i]) continue;
    blob.Reshape(shapes[i]);
    blob.SetData(std::vector<double>(blob.count()));
  }
}

}  // namespace

std::vector<Shape> Model::BottomShapes(const Node& node, bool may_be_empty) const {
  std::vector<Shape> shapes;
  shapes.reserve(node.bottoms.size());
  for (const Operand& bottom : node.bottoms) {
    const Value& value = graph.values[bottom.id];
    RequireField(may_be_empty || value.shape.count() > 0, "bottom", Quoted(value.name),
                 " is empty: its shape is ", value.shape);
    shapes.push_back(value.shape);
  }
  return shapes;
}

void Model::FillLossWeight(const Value& value) const {
  if (!HasWeightInDiff(value)) return;
  Blob& blob = *blobs[value.source];
  blob.SetDiff(std::vector<double>(blob.count(), value.loss_weight));
}

std::vector<std::string> Model::input_names() const {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    for (const int top : node.tops) {
      if (node.traits.is_net_input) names.push_back(graph.values[top].name);
    }
  }
  return names;
}

void Model::Expose(int value, const Context& context) {
  graph.values[value].exposed = true;
  if (blobs[value]) return;
  blobs[value] =
      std::make_shared<Blob>(context.device, graph.values[value].shape, RealOf(context.dtype));
}

bool Model::ExposeEnds(LayerRange range, const Context& context) {
  bool has_exposed = false;
  for (const Node& node : graph.nodes) {
    if (node.layer > range.last) break;
    for (const int top : node.tops) {
      const Value& value = graph.values[top];
      const bool crosses = node.layer < range.first ? value.last_reader >= range.first
                                                    : value.last_reader > range.last;
      if (!crosses || value.exposed) continue;
      Expose(top, context);
      has_exposed = true;
    }
  }
  return has_exposed;
}

size_t Model::exposed_bytes(DType dtype) const {
  const std::vector<bool> has_diff = graph.FindDiffs();
  size_t bytes = 0;
  for (const Value& value : graph.values) {
    if (value.exposed)
      bytes += value.shape.count() * SizeOf(dtype) * (has_diff[value.source] ? 2 : 1);
  }
  return bytes;
}

void Model::Reshape(LayerRange range, bool may_be_empty, bool about_to_run) {
  for (int index = range.first; index < std::ssize(layers) && index <= range.last; ++index) {
    Node& node = graph.nodes[index];
    ModelLayer& declared = layers[index];
    declared.WithErrorContext([&] {
      for (const Operand& bottom : node.bottoms) {
        if (blobs[bottom.id]) graph.values[bottom.id].shape = blobs[bottom.id]->shape();
      }
      if (about_to_run && node.traits.may_grow) {
        for (const int top : node.tops) graph.values[top].shape = blobs[top]->shape();
        return;
      }
      const std::vector<Shape> bottoms = BottomShapes(node, may_be_empty || follows_caffe);
      const Signature signature = declared.layer->Infer(bottoms);
      for (size_t i = 0; i < signature.weights.size(); ++i) {
        Require(signature.weights[i].shape == declared.weight_shapes[i], "its weights have shape ",
                declared.weight_shapes[i], ", but the new input needs ",
                signature.weights[i].shape);
      }
      node.traits = declared.layer->traits(bottoms);
      ReshapeCarriedState(declared, signature.carried);
      for (size_t i = 0; i < node.tops.size(); ++i) {
        const std::shared_ptr<Blob>& blob = blobs[node.tops[i]];
        Value& value = graph.values[node.tops[i]];
        value.shape = node.traits.is_input ? blob->shape() : signature.tops[i];
        if (!blob || blob->shape() == value.shape) continue;
        blob->Reshape(value.shape);
        FillLossWeight(value);
      }
    });
  }
}

}  // namespace crema
