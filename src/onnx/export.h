#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/int8/calibration.h"
#include "runtime/model.h"

namespace crema::onnx {

// The operator sets that a file can be written for. The default is the oldest that has Softmax
// along one axis, so that older runtimes read the file.
inline constexpr int kOldestExportOpset = 11, kDefaultExportOpset = 13, kNewestExportOpset = 21;

// The steps from a decoded image to a net's input: resize, subtract the mean, cut out the middle,
// and scale.
struct ImagePreparation {
  std::string input;        // The blob that gets the result.
  int64_t height, width;    // What the image is resized to.
  bool is_rgb;              // Whether the net takes red first. An image has blue first.
  std::vector<float> mean;  // A value for each channel, or an image of that height and width.
  float scale;
};

struct ExportOptions {
  int opset = kDefaultExportOpset;
  // Otherwise the batch and the size of the images are left free where the net allows it.
  bool has_fixed_shapes = false;
  // Values of the model, which an outline numbers alike. What they do not need is left out. If
  // there are none, the whole net is written with its own outputs.
  std::vector<int> outputs;
  std::optional<ImagePreparation> preparation;
  std::optional<Calibration> calibration;  // For int8.
  std::map<std::string, std::string> metadata;
};

// Which axes of a file's inputs are free.
struct FreeAxes {
  bool batch, image_size;
};

// Throws, with a line for each layer that has no ONNX form. It reads no data and no weights.
void RequireExporters(const NetDefinition& definition, const ExportOptions& options);

// Writes the model whole or not at all. With a calibration, the model is left marked for int8.
FreeAxes Export(Model& model, const std::string& path, const ExportOptions& options);

}  // namespace crema::onnx
