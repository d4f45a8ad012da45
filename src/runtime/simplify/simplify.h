// The steps of `crema simplify`. `crema import_onnx` ends with the same ones.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/simplify/draft.h"

namespace crema {
struct NetDefinition;
}

namespace crema::simplify {

// What the user says of a net's two ends.
struct Ends {
  // The shape of an input, if one is given. A lone input needs no name.
  std::optional<Shape> ShapeOf(const std::string& input) const;
  // Throws if a shape is given for anything but one of these.
  void RequireInputsAmong(const std::vector<std::string>& inputs) const;

  std::map<std::string, Shape> input_shapes;
  std::vector<std::string> outputs;  // If there are none, the net keeps its own.
};

// The layers that inference needs, with Input layers in place of the data layers, and a Softmax in
// place of each SoftmaxWithLoss. `weights_path` may be empty for a net with no weights.
Draft DeployDraft(NetDefinition definition, const std::string& weights_path, const Ends& ends);

// Drops Split and Dropout, and makes a Scale of each normalization by stored statistics.
void FreezeLayers(Draft& draft);

enum class Folding {
  kBiases,  // A Bias joins the layer before it, and a Scale joins a Scale. The net trains as
            // before.
  kAll,     // Any linear map of each channel joins the layer before it.
};
void FoldChannelMaps(Draft& draft, Folding folding);

// Leaves only the layers and fields of BVLC Caffe 1.0. Throws, naming all that have no such form.
void LowerToBvlc(Draft& draft);

// Writes the prototxt and the weights, and returns the number of layers.
int WriteDraft(Draft draft, const std::string& model_path, const std::string& weights_path);

}  // namespace crema::simplify
