#include <gflags/gflags.h>

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "runtime/reports/gaps.h"
#include "tools/net_flags.h"

DEFINE_bool(json, false, "prints JSON in place of a table");

namespace crema::tools {
namespace {

using Json = nlohmann::ordered_json;

Json IfKnown(bool is_known, const Json& value) { return is_known ? value : Json(); }

Json ShapeJson(const Value& value) { return IfKnown(value.is_known, value.shape.sizes()); }

// Shared weights count for the first layer that has them.
int64_t CountWeights(const Model& model, std::optional<int> layer, bool learned) {
  int64_t count = 0;
  for (const Weight& weight : model.weights) {
    if (weight.learned == learned && layer.value_or(weight.owner) == weight.owner)
      count += weight.blob->count();
  }
  return count;
}

Json Description(const Model& model) {
  const std::vector<Value>& values = model.graph.values;
  Json inputs = Json::object(), outputs = Json::object(), layers = Json::array();
  int64_t flops = 0;
  for (const Node& node : model.graph.nodes) {
    const ModelLayer& layer = model.layers[node.layer];
    Json bottoms = Json::array(), tops = Json::object();
    for (const Operand& bottom : node.bottoms) bottoms.push_back(values[bottom.id].name);
    for (const int top : node.tops) {
      const Value& value = values[top];
      // A loss needs no top, and then goes by its layer's name.
      const std::string& name = value.name.empty() ? layer.name : value.name;
      tops[name] = ShapeJson(value);
      if (node.traits.is_net_input) inputs[name] = ShapeJson(value);
      if (value.is_output || value.name.empty()) outputs[name] = ShapeJson(value);
    }
    flops += 2 * layer.multiply_adds;
    layers.push_back(
        {{"name", layer.name},
         {"type", layer.settings->type()},
         {"bottoms", bottoms},
         {"tops", tops},
         {"parameters", IfKnown(layer.is_known, CountWeights(model, node.layer, true))},
         {"flops", IfKnown(layer.is_known, 2 * layer.multiply_adds)}});
  }
  const bool is_known = std::ranges::all_of(model.layers, &ModelLayer::is_known);
  const int64_t parameters = CountWeights(model, {}, true),
                statistics = CountWeights(model, {}, false);
  return {{"name", model.name},
          {"inputs", inputs},
          {"outputs", outputs},
          {"parameters", IfKnown(is_known, parameters)},
          {"flops", IfKnown(is_known, flops)},
          {"weight_bytes", IfKnown(is_known, (parameters + statistics) * sizeof(float))},
          {"blob_bytes",
           is_known ? Json(Plan::EstimateArenaBytes(model) + model.exposed_bytes(DType::kFloat32))
                    : Json()},
          {"layers", layers}};
}

// Formats a number as 1,234,567, or as "?" if it is unknown.
std::string Grouped(const Json& number) {
  if (number.is_null()) return "?";
  std::string digits = number.dump();
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string BlobsText(const Json& blobs) {
  std::string text;
  for (const auto& [name, shape] : blobs.items()) {
    text += Text(text.empty() ? "" : ", ", name, ' ',
                 shape.is_null() ? "?" : Text(Shape(shape.get<std::vector<int64_t>>())));
  }
  return text;
}

void PrintTable(const Json& net) {
  std::vector<std::array<std::string, 5>> rows = {{"layer", "type", "parameters", "FLOPs", "tops"}};
  for (const Json& layer : net["layers"]) {
    const auto count = [&](const char* key) { return layer[key] == 0 ? "" : Grouped(layer[key]); };
    rows.push_back({layer["name"], layer["type"], count("parameters"), count("flops"),
                    BlobsText(layer["tops"])});
  }
  std::array<size_t, 4> widths{};
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      std::cout << (i < 2 ? std::left : std::right) << std::setw(static_cast<int>(widths[i]))
                << row[i] << "  ";
    }
    std::cout << row.back() << '\n';
  }
  std::cout << "\noutputs:    " << BlobsText(net["outputs"])
            << "\nparameters: " << Grouped(net["parameters"])
            << "\nFLOPs:      " << Grouped(net["flops"])
            << "\nmemory:     " << Grouped(net["weight_bytes"]) << " bytes of weights, "
            << Grouped(net["blob_bytes"]) << " of blobs\n";
}

void Describe(const Arguments& arguments) {
  const proto::Phase phase = PhaseFromFlags(proto::TEST);
  const NetDefinition definition = ModelFromFlags(arguments, phase);
  try {
    const Json net =
        Description(Model::OutlineAroundGaps(definition, {.backward = phase == proto::TRAIN}));
    if (FLAGS_json) {
      std::cout << net.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)
                << '\n';
    } else {
      PrintTable(net);
    }
  } catch (const Error&) {
    RequireNoGaps(definition);  // Report a missing layer or field first: it may be the cause.
    throw;
  }
  RequireNoGaps(definition);
}

}  // namespace

Command DescribeCommand() {
  return {"describe",
          "Shows a net's layers, shapes, parameters, FLOPs and memory.",
          "--model=FILE [FLAGS]",
          "--model=models/resnet18/deploy.prototxt",
          {"model", "phase", "json", "level", "stage", "plugin"},
          Describe};
}

}  // namespace crema::tools
