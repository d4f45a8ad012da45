#include <gflags/gflags.h>

#include <filesystem>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "io/files.h"
#include "layers/detection/detections.h"
#include "runtime/weights/weights_file.h"
#include "tools/class_folders.h"
#include "tools/detection/box_drawing.h"
#include "tools/detection/detector_classes.h"
#include "tools/inputs/image_input.h"
#include "tools/net_flags.h"

DECLARE_string(labels);
DEFINE_double(threshold, 0.5, "the least score of a box");
DEFINE_string(draw, "", "a folder for copies of the images with their boxes drawn");

namespace crema::tools {
namespace {

namespace fs = std::filesystem;

// Returns the top of the last layer whose type ends in "DetectionOutput".
std::string FindDetections(const NetDefinition& definition) {
  std::string top;
  for (const proto::LayerParameter& layer : definition.message.layer()) {
    if (layer.type().ends_with("DetectionOutput") && !layer.top().empty() &&
        IsSelected(layer, definition.message.state()))
      top = layer.top(0);
  }
  Require(!top.empty(), definition.origin.file,
          ": has no DetectionOutput layer; give a detector's deploy or test net");
  return top;
}

// Returns the boxes that reach --threshold, best first, in pixels and clipped to the image.
std::vector<ScoredBox> BoxesOf(const Blob& detections, const Bitmap& image) {
  const std::vector<double> values = detections.GetData();
  const auto width = static_cast<float>(image.width), height = static_cast<float>(image.height);
  std::vector<ScoredBox> boxes;
  for (size_t first = 0; first < values.size(); first += kDetectionRow) {
    const auto at = [&](size_t column) { return static_cast<float>(values[first + column]); };
    if (at(1) < 0 || at(2) < FLAGS_threshold) continue;
    const Box box = Box{at(3), at(4), at(5), at(6)}.Clipped();
    boxes.push_back({{box.left * width, box.top * height, box.right * width, box.bottom * height},
                     at(2),
                     static_cast<int>(at(1))});
  }
  KeepBest(boxes, boxes.size());
  return boxes;
}

nlohmann::ordered_json Describe(const std::string& path, const Bitmap& image,
                                const std::vector<ScoredBox>& boxes, const ClassNames& names) {
  const auto rounded = [](double value, double steps) { return std::round(value * steps) / steps; };
  auto entries = nlohmann::ordered_json::array();
  for (const auto& [box, score, label] : boxes) {
    nlohmann::ordered_json entry = {{"label", label}};
    if (names.contains(label)) entry["name"] = names.at(label);
    entry["score"] = rounded(score, 1e4);
    for (const float corner : box.corners()) entry["box"].push_back(rounded(corner, 100));
    entries.push_back(std::move(entry));
  }
  return {
      {"image", path}, {"width", image.width}, {"height", image.height}, {"detections", entries}};
}

// Returns the path of each image's drawing. Throws if one would overwrite another, or an image.
std::vector<std::string> DrawingPaths(const std::vector<std::string>& images) {
  std::map<fs::path, std::string> owners;
  for (const std::string& image : images) owners[fs::weakly_canonical(image)] = image;
  std::vector<std::string> paths;
  for (const std::string& image : images) {
    const fs::path path = FLAGS_draw / fs::path(image).filename().replace_extension(".png");
    const auto [entry, is_new] =
        owners.try_emplace(fs::weakly_canonical(path), "the drawing of " + image);
    Require(is_new, path.string(), ": the drawing of ", image, " would replace ", entry->second);
    paths.push_back(path);
  }
  if (!paths.empty()) PrepareToWrite(paths[0]);
  return paths;
}

// The best box is drawn last, so that it lies on top.
void Draw(Bitmap image, std::vector<ScoredBox> boxes, const ClassNames& names,
          const std::string& path) {
  std::ranges::reverse(boxes);
  for (const auto& [box, score, label] : boxes) {
    DrawBox(image, box, label,
            Text(names.contains(label) ? names.at(label) : Text(label), ' ', std::fixed,
                 std::setprecision(2), score));
  }
  WriteFile(path, EncodeImage(image, "png"));
}

void Detect(const Arguments& arguments) {
  Require(!arguments.empty(), "give at least one image, or a folder of them");
  std::vector<std::string> images;
  for (const std::string& path : arguments)
    std::ranges::copy(ListImages(path), std::back_inserter(images));
  NetDefinition definition = ModelFromFlags({}, proto::RUN);
  const std::string detections = FindDetections(definition);
  ImageInput input(definition, PreprocessingFromFlags());
  const auto net =
      LoadNet(definition, FLAGS_weights, Context::Create(DeviceOptionsFromFlags()), {detections});
  input.Attach(*net, definition.origin);
  Require(!input.crops(*net), definition.origin.file,
          ": would get only the middle of each image; give a net that takes the whole");
  const ClassNames names =
      ReadDetectorClasses(FLAGS_labels.empty() ? input.labels_file() : FLAGS_labels);
  const std::vector<std::string> drawings = DrawingPaths(FLAGS_draw.empty() ? Arguments() : images);

  // Nothing is printed until every image is done, so that a failure never leaves partial JSON.
  std::string json = "[";
  for (size_t i = 0; i < images.size(); ++i) {
    input.Set(*net, images[i]);
    net->Forward();
    Require(net->blob(detections).IsFinite(), images[i], ": its detections are not finite");
    const Bitmap image = ReadImage(images[i], Colours::kColour);
    const std::vector<ScoredBox> boxes = BoxesOf(net->blob(detections), image);
    json += i == 0 ? "\n" : ",\n";
    json += Describe(images[i], image, boxes, names)
                .dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
    if (!drawings.empty()) Draw(image, boxes, names, drawings[i]);
  }
  std::cout << json << "\n]\n";
}

}  // namespace

Command DetectCommand() {
  return {"detect",
          "Prints the objects in images as JSON, and can draw them.",
          "--model=FILE --weights=FILE [FLAGS] IMAGE|FOLDER...",
          "--model=test.prototxt --weights=ssd.caffemodel --draw=boxes photos/",
          WithNetFlags({"model", "weights", "labels", "threshold", "draw", "mean_file",
                        "mean_value", "scale", "rgb"}),
          Detect};
}

}  // namespace crema::tools
