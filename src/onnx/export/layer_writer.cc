#include "onnx/export/layer_writer.h"

#include <algorithm>

#include "onnx/schema.h"

namespace crema::onnx {

void RequireForm(bool holds, const char* what) { Require(holds, what, " has no ONNX form"); }

LayerWriter::LayerWriter(GraphWriter& graph, const Model& model, const Node& node,
                         const Names& names, bool is_rehearsal)
    : OperatorWriter(graph, node.name),
      model_(model),
      node_(node),
      names_(names),
      is_rehearsal_(is_rehearsal) {}

Names LayerWriter::all_bottoms() const {
  Names all;
  for (int i = 0; i < bottoms(); ++i) all.push_back(bottom(i));
  return all;
}

std::string LayerWriter::source_type(int i) const {
  const auto source = std::ranges::find_if(model_.graph.nodes, [&](const Node& node) {
    return std::ranges::count(node.tops, node_.bottoms[i].id) > 0;
  });
  return model_.layers[source->layer].settings->type();
}

std::vector<float> LayerWriter::ValuesOf(const Blob* blob, const Shape& shape) const {
  if (is_rehearsal_) return std::vector<float>(shape.count());
  const auto* first = static_cast<const float*>(blob->data().ReadHost());
  return {first, first + blob->count()};
}

// The zeros are stored under the input's name, since ONNX treats such an initializer as a default.
GraphWriter::State LayerWriter::AddState(const std::string& stem, int64_t size) {
  Floats({1, 1, size}, std::vector<float>(size));
  const Name input = Fresh(stem + "_0");
  graph().message().mutable_initializer()->rbegin()->set_name(input);
  return graph().states.emplace_back(GraphWriter::State{input, Fresh(stem + "_T"), size});
}

void LayerWriter::RequireOpset(int least) const {
  Require(opset() >= least, "has no ONNX form in opset ", opset(), "; give --opset=", least,
          " or later");
}

}  // namespace crema::onnx
