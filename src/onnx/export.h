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
  bool is_rgb;              // Whether the net takes RGB. Decoded images are BGR.
  std::vector<float> mean;  // A value for each channel, or an image of that height and width.
  float scale;
};

struct ExportOptions {
  int opset = kDefaultExportOpset;
  // If false, the batch size and the image size are left free (dynamic) where the net allows it.
  bool has_fixed_shapes = false;
  // The ids of the values to output, which are the same in a model and in its outline. Layers that
  // they do not need are left out. If the list is empty, the whole net is written with its own
  // outputs.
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

// Writes the whole file or nothing. With a calibration, `model` is left marked for int8.
FreeAxes Export(Model& model, const std::string& path, const ExportOptions& options);

}  // namespace crema::onnx
