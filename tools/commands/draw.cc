#include <gflags/gflags.h>

#include <iostream>

#include "io/files.h"
#include "tools/net_flags.h"

DECLARE_string(output);
DEFINE_string(rankdir, "TB", "the way that the graph runs: TB, BT, LR or RL");

namespace crema::tools {
namespace {

// Returns a label attribute with these lines, escaped so that Graphviz shows them literally.
std::string DotLabel(const std::vector<std::string>& lines) {
  std::string label;
  for (const std::string& line : lines) {
    if (!label.empty()) label += "\\n";
    for (const char c : line) {
      if (c == '"' || c == '\\') label += '\\';
      label += c == '&' ? "&amp;" : std::string(1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
    }
  }
  return "label=" + Quoted(label);
}

std::string BlobLabel(const Value& value) {
  return DotLabel({value.name, value.is_known ? Text(value.shape) : "?"});
}

// The layers are the nodes, and the blobs are the edges.
std::string Dot(const Model& model) {
  std::ostringstream dot;
  dot << "digraph net {\n  graph [rankdir=" << FLAGS_rankdir << ", labelloc=t, "
      << DotLabel({model.name})
      << "];\n  node [shape=box, style=\"rounded,filled\"];\n  edge [fontsize=10];\n";
  std::vector<int> writers(model.graph.values.size());
  for (const Node& node : model.graph.nodes) {
    const char* colour = node.bottoms.empty()   ? "palegreen"
                         : node.weights.empty() ? "whitesmoke"
                                                : "lightblue";
    dot << "  layer" << node.layer << " [fillcolor=" << colour << ", "
        << DotLabel({node.name, model.layers[node.layer].settings->type()}) << "];\n";
    for (const Operand& bottom : node.bottoms) {
      dot << "  layer" << writers[bottom.id] << " -> layer" << node.layer << " ["
          << BlobLabel(model.graph.values[bottom.id]) << "];\n";
    }
    for (const int top : node.tops) {
      writers[top] = node.layer;
      if (!model.graph.values[top].is_output) continue;
      dot << "  output" << top << " [shape=ellipse, style=solid, "
          << BlobLabel(model.graph.values[top]) << "];\n  layer" << node.layer << " -> output"
          << top << ";\n";
    }
  }
  return dot.str() + "}\n";
}

void Draw(const Arguments& arguments) {
  const std::string& way = FLAGS_rankdir;
  Require(way == "TB" || way == "BT" || way == "LR" || way == "RL",
          "--rankdir must be TB, BT, LR or RL, not ", Quoted(way));
  for (const char* image : {".png", ".svg", ".pdf", ".jpg"}) {
    Require(!FLAGS_output.ends_with(image),
            "--output gets Graphviz's text; for a picture, pipe it to `dot -T", image + 1, '`');
  }
  const std::string dot = Dot(
      Model::Outline(ModelFromFlags(arguments, PhaseFromFlags(proto::TEST)), {.backward = false}));
  FLAGS_output.empty() ? void(std::cout << dot) : WriteFile(FLAGS_output, dot);
}

}  // namespace

Command DrawCommand() {
  return {"draw",
          "Writes a net's graph for Graphviz.",
          "--model=FILE [--output=FILE.dot] [FLAGS]",
          "--model=deploy.prototxt | dot -Tsvg -o net.svg",
          {"model", "output", "phase", "rankdir", "level", "stage", "plugin"},
          Draw};
}

}  // namespace crema::tools
