#include <gflags/gflags.h>
#include <glog/logging.h>

#include <nlohmann/json.hpp>
#include <set>

#include "io/class_names.h"
#include "onnx/export.h"
#include "runtime/weights/weights_file.h"
#include "tools/classifier.h"
#include "tools/detection/detector_classes.h"
#include "tools/net_flags.h"

DECLARE_string(calibration);
DECLARE_string(labels);
DECLARE_string(output);
DECLARE_string(precision);
DEFINE_bool(fixed_shapes, false,
            "fixes the batch and the image size, as OpenCV needs for some layers");
DEFINE_int32(opset, crema::onnx::kDefaultExportOpset, "ONNX's operator set, from 11 to 21");
DEFINE_bool(preprocess, false, "makes the file take decoded images, and prepare them itself");

namespace crema::tools {
namespace {

onnx::ExportOptions ExportOptionsFromFlags() {
  onnx::ExportOptions options{
      .opset =
          FieldInRange("--opset", FLAGS_opset, onnx::kOldestExportOpset, onnx::kNewestExportOpset),
      .has_fixed_shapes = FLAGS_fixed_shapes};
  const bool is_int8 = !FLAGS_calibration.empty();
  LOG_IF(WARNING, FLAGS_precision != "fp32" && !(FLAGS_precision == "int8" && is_int8))
      << "--precision has no effect on export_onnx, which writes int8 with --calibration, and "
         "float32 without";
  if (!is_int8) return options;
  constexpr int kFirstWithChannelScales = 13;
  Require(options.opset >= kFirstWithChannelScales, "int8 needs --opset=", kFirstWithChannelScales,
          " or later, which has a scale for each channel");
  options.calibration = Calibration::Read(FLAGS_calibration);
  return options;
}

// Adds a Softmax of what a training net's last softmax loss reads. Returns its top, if there is
// one.
std::optional<std::string> AddProbabilities(NetDefinition& definition) {
  const proto::LayerParameter* loss = LastSoftmaxLoss(definition);
  if (!loss) return {};
  std::string name = "prob";
  const auto is_taken = [&](const proto::LayerParameter& layer) {
    return IsSelected(layer, definition.message.state()) &&
           std::ranges::count(layer.top(), name) > 0;
  };
  while (std::ranges::any_of(definition.message.layer(), is_taken)) name += '_';
  proto::LayerParameter softmax;
  softmax.set_name(name);
  softmax.set_type("Softmax");
  softmax.add_bottom(loss->bottom(0));
  softmax.add_top(name);
  softmax.mutable_softmax_param()->set_axis(loss->softmax_param().axis());
  *definition.message.add_layer() = std::move(softmax);
  return name;
}

// Returns a training net's probabilities. If it has none, or they depend on labels, returns the
// last values that do not. The labels are the second top of the layer that gives the `images`.
std::vector<int> ChooseOutputs(NetDefinition& definition, const std::string& images) {
  const std::optional<std::string> probabilities = AddProbabilities(definition);
  const Graph graph = Model::Outline(definition, {.backward = false, .warns = false}).graph;
  std::set<int> labelled, outputs;
  for (const Node& node : graph.nodes) {
    if (node.bottoms.empty()) {
      if (node.tops.size() == 2 && graph.values[node.tops[0]].name == images)
        labelled.insert(node.tops[1]);
    } else if (std::ranges::any_of(node.bottoms,
                                   [&](const Operand& x) { return labelled.contains(x.id); })) {
      labelled.insert(node.tops.begin(), node.tops.end());
    } else if (!node.tops.empty() && graph.values[node.tops[0]].name == probabilities) {
      return node.tops;
    } else {
      for (const Operand& bottom : node.bottoms) outputs.erase(bottom.id);
      outputs.insert(node.tops.begin(), node.tops.end());
    }
  }
  Require(!outputs.empty(), definition.origin.file, ": computes nothing without its labels");
  return {outputs.begin(), outputs.end()};
}

onnx::ImagePreparation PreparationOf(const ImageInput& images) {
  const ImageInput::Preprocessing& given = images.preprocessing();
  return {images.input(), given.resized.height, given.resized.width,
          given.is_rgb,   images.mean().values, given.transform.scale()};
}

void WarnOfLeftOutPreprocessing(const ImageInput::Preprocessing& given) {
  const proto::TransformationParameter& transform = given.transform;
  LOG_IF(WARNING, transform.has_mean_file() || !transform.mean_value().empty() ||
                      transform.has_scale() || given.is_rgb)
      << "The file takes images that are already prepared" << (given.is_rgb ? " as RGB" : "")
      << ", with transform_param { " << transform.ShortDebugString()
      << " }; with --preprocess it does that itself";
}

// A JSON object from each class's number to its name.
std::string LabelsAsJson(const std::string& path, const Model& model) {
  // An SSD's training net has priors, but no DetectionOutput.
  const bool detects = std::ranges::any_of(model.layers, [](const ModelLayer& layer) {
    const std::string& type = layer.settings->type();
    return type.ends_with("DetectionOutput") || type == "PriorBox";
  });
  auto labels = nlohmann::ordered_json::object();
  if (detects) {
    for (const auto& [label, name] : ReadDetectorClasses(path)) labels[Text(label)] = name;
  } else {
    const int scores = ScoresOf(model);
    const auto writer = std::ranges::find_if(
        model.graph.nodes, [&](const Node& node) { return std::ranges::count(node.tops, scores); });
    const Shape& shape = model.graph.values[scores].shape;
    const int axis = shape.Axis(model.layers[writer->layer].settings->softmax_param().axis());
    for (const std::string& name : ReadClassNames(path, shape[axis]))
      labels[Text(labels.size())] = name;
  }
  return labels.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void ExportOnnx(const Arguments& arguments) {
  Require(!FLAGS_output.empty(), "--output is missing");
  RequireDifferentFiles({FileFrom("model", FLAGS_model, arguments), FLAGS_weights,
                         FLAGS_calibration, FLAGS_labels, FLAGS_output});
  onnx::ExportOptions options = ExportOptionsFromFlags();
  NetDefinition definition = ModelFromFlags(arguments, proto::RUN);
  std::optional<StoredWeights> weights;
  if (!FLAGS_weights.empty()) weights.emplace(StoredWeights::Read(FLAGS_weights)).Fit(definition);
  ImageInput images(definition, PreprocessingFromFlags());
  const bool is_training_net = !images.input().empty();
  if (is_training_net) options.outputs = ChooseOutputs(definition, images.input());
  onnx::RequireExporters(definition, options);

  const Context context = Context::Create({});
  Model model = Model::Build(definition, context, {.backward = false, .fills = false});
  Require(weights || model.weights.empty(), "--weights is missing");
  if (weights) weights->LoadAllInto(model, context);
  std::string labels = FLAGS_labels;
  if (FLAGS_preprocess) {
    images.Fit(model, definition.origin);
    options.preparation = PreparationOf(images);
    if (labels.empty()) labels = images.labels_file();
  } else {
    WarnOfLeftOutPreprocessing(images.preprocessing());
  }
  if (!labels.empty()) options.metadata["labels"] = LabelsAsJson(labels, model);

  const onnx::FreeAxes free = onnx::Export(model, FLAGS_output, options);
  LOG(INFO) << "Wrote " << FLAGS_output << ", for "
            << (free.batch        ? (free.image_size ? "any batch and image size" : "any batch")
                : free.image_size ? "the declared batch and any image size"
                                  : "the declared shapes");
}

}  // namespace

Command ExportOnnxCommand() {
  return {"export_onnx",
          "Writes a net and its weights as an ONNX model.",
          "--model=FILE --weights=FILE --output=FILE.onnx [FLAGS]",
          "--model=deploy.prototxt --weights=net.caffemodel --output=net.onnx",
          {"model", "weights", "output", "opset", "fixed_shapes", "precision", "calibration",
           "preprocess", "mean_file", "mean_value", "scale", "resize", "rgb", "labels", "level",
           "stage"},
          ExportOnnx};
}

}  // namespace crema::tools
