#include "onnx/export.h"

#include <algorithm>

#include "io/files.h"
#include "io/proto/binary_proto.h"
#include "io/proto/definitions.h"
#include "onnx/export/exporters.h"
#include "onnx/export/interface.h"
#include "onnx/export/preparation.h"
#include "onnx/export/quantization.h"

namespace crema::onnx {
namespace {

const Exporters& AllExporters() {
  static const Exporters exporters = [] {
    Exporters all;
    AddActivationExporters(all);
    AddDetectionExporters(all);
    AddLinearExporters(all);
    AddNormalizationExporters(all);
    AddRegionExporters(all);
    AddResizingExporters(all);
    AddSamplingExporters(all);
    AddSequenceExporters(all);
    AddShapeExporters(all);
    AddWindowExporters(all);
    return all;
  }();
  return exporters;
}

// The version of the file format that came with an operator set.
int IrVersionOf(int opset) {
  return opset < 12 ? 6 : opset < 15 ? 7 : opset < 19 ? 8 : opset < 21 ? 9 : 10;
}

bool IsWanted(const Value& value, const ExportOptions& options) {
  return options.outputs.empty() ? value.is_output
                                 : std::ranges::count(options.outputs, value.source) > 0;
}

// The layers to write, in order.
std::vector<const Node*> NeededNodes(const Graph& graph, const ExportOptions& options) {
  std::vector<bool> is_read(graph.values.size());
  const auto is_needed = [&](int id) { return is_read[id] || IsWanted(graph.values[id], options); };
  std::vector<const Node*> nodes;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!options.outputs.empty() && std::ranges::none_of(node->tops, is_needed)) continue;
    for (const Operand& bottom : node->bottoms) is_read[bottom.id] = true;
    nodes.push_back(&*node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

// Gives each value a unique name. Where several share a blob's name, an input keeps it, or else the
// last of them does.
Names NameValues(const Model& model, const std::vector<int>& inputs, GraphWriter& graph) {
  const std::vector<Value>& values = model.graph.values;
  Names names(values.size());
  const auto offer = [&](int id) {
    if (names[id].empty() && graph.Claim(values[id].name)) names[id] = values[id].name;
  };
  for (const int id : inputs) offer(id);
  for (int id = static_cast<int>(values.size()) - 1; id >= 0; --id) offer(id);
  for (const Node& node : model.graph.nodes) {
    for (const int top : node.tops) {
      if (names[top].empty()) names[top] = graph.Fresh(values[top].name + '/' + node.name);
    }
  }
  return names;
}

// Throws if a layer of an outline has no ONNX form.
void Rehearse(const Model& outline, const Node& node, const Names& names, int opset) {
  const ModelLayer& declared = outline.layers[node.layer];
  const std::string& type = declared.settings->type();
  if (type == "Input") return;
  RequireField(AllExporters().contains(type), "type", Quoted(type), " has no ONNX form",
               node.bottoms.empty() ? "; export a deploy net, which has an Input layer" : "");
  if (!declared.is_known) return;
  GraphProto scratch;
  GraphWriter graph(scratch, opset);
  LayerWriter layer(graph, outline, node, names, /*is_rehearsal=*/true);
  AllExporters().at(type)(layer);
}

class ModelWriter {
 public:
  ModelWriter(const Model& model, const ExportOptions& options, GraphProto& message)
      : model_(model),
        options_(options),
        nodes_(NeededNodes(model.graph, options)),
        interface_(model, nodes_, options),
        graph_(message, options.opset),
        names_(NameValues(model, interface_.inputs(), graph_)) {}

  FreeAxes Write() {
    if (options_.preparation) interface_.FixImageSize();
    for (int id = 0; id < std::ssize(names_); ++id)
      graph_.fixed_sizes[names_[id]] = interface_.FixedSizes(id);
    if (options_.preparation) WritePreparation(*options_.preparation);
    for (const Node* node : nodes_) {
      if (node->traits.is_net_input) continue;
      model_.layers[node->layer].WithErrorContext([&] { WriteLayer(*node); });
    }
    DescribeInputsAndOutputs();
    FreeAxes free = interface_.free_axes();
    free.image_size |= options_.preparation && !options_.has_fixed_shapes;
    return free;
  }

 private:
  void WritePreparation(const ImagePreparation& preparation) {
    prepared_ = static_cast<int>(std::ranges::find(names_, preparation.input) - names_.begin());
    images_ = graph_.Fresh("image");
    OperatorWriter w(graph_, images_);
    w.Rename({PrepareImages(w, images_, preparation, model_.graph.values[prepared_].shape,
                            /*resizes=*/!options_.has_fixed_shapes)},
             {preparation.input});
  }

  void WriteLayer(const Node& node) {
    LayerWriter layer(graph_, model_, node, names_, /*is_rehearsal=*/false);
    Names results = AllExporters().at(layer.settings().type())(layer), tops;
    for (int i = 0; i < layer.tops(); ++i) {
      results[i] = AsStored(layer, results[i], model_.graph.values[node.tops[i]]);
      tops.push_back(names_[node.tops[i]]);
    }
    layer.Rename(results, tops);
    if (layer.needs_fixed_batch) interface_.FixBatch();
    if (layer.needs_fixed_size) interface_.FixImageSize();
  }

  void DescribeImages(const ImagePreparation& preparation, ValueInfoProto& info) const {
    const Shape& input = model_.graph.values[prepared_].shape;
    std::vector<Dimension> sizes = {input[0], preparation.height, preparation.width, input[1]};
    if (interface_.free_axes().batch) sizes[0] = "batch";
    if (!options_.has_fixed_shapes) sizes = {sizes[0], "height", "width", sizes[3]};
    DescribeArray(images_, TensorProto::UINT8, sizes, info);
  }

  void DescribeInputsAndOutputs() {
    GraphProto& message = graph_.message();
    for (const int id : interface_.inputs()) {
      if (id == prepared_) {
        DescribeImages(options_.preparation.value(), *message.add_input());
      } else {
        interface_.Describe(id, names_[id], *message.add_input());
      }
    }
    for (const Value& value : model_.graph.values) {
      if (IsWanted(value, options_))
        interface_.Describe(value.source, names_[value.source], *message.add_output());
    }
    for (const GraphWriter::State& state : graph_.states) {
      const auto describe = [&](const Name& name, ValueInfoProto& info) {
        DescribeArray(name, TensorProto::FLOAT, {1, name + "_1", state.size}, info);
      };
      describe(state.input, *message.add_input());
      describe(state.output, *message.add_output());
    }
  }

  const Model& model_;
  const ExportOptions& options_;
  std::vector<const Node*> nodes_;
  Interface interface_;
  GraphWriter graph_;
  Names names_;
  int prepared_ = -1;  // The id of the net's input that the file computes from `images_`.
  Name images_;
};

}  // namespace

void RequireExporters(const NetDefinition& definition, const ExportOptions& options) {
  const Model outline = Model::Outline(definition, {.backward = false, .warns = false});
  const Names names(outline.graph.values.size(), "blob");
  std::string refusals;
  for (const Node* node : NeededNodes(outline.graph, options)) {
    try {
      outline.layers[node->layer].WithErrorContext(
          [&] { Rehearse(outline, *node, names, options.opset); });
    } catch (const Error& error) {
      refusals += Text(refusals.empty() ? "" : "\n", error.what());
    }
  }
  Require(refusals.empty(), refusals);
}

FreeAxes Export(Model& model, const std::string& path, const ExportOptions& options) {
  if (options.calibration) MarkForInt8(model, *options.calibration);
  ModelProto file;
  file.set_ir_version(IrVersionOf(options.opset));
  file.set_producer_name("crema");
  file.add_opset_import()->set_version(options.opset);
  for (const auto& [key, value] : options.metadata) {
    auto& entry = *file.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  file.mutable_graph()->set_name(model.name.empty() ? "net" : model.name);
  const FreeAxes free = ModelWriter(model, options, *file.mutable_graph()).Write();
  PrepareToWrite(path);
  WriteBinaryProto(path, file);
  return free;
}

}  // namespace crema::onnx
