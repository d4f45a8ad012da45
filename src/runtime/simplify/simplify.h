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

// The input shapes and the outputs that the user asks for.
struct Ends {
  // Returns the shape given for this input, if any. A net's only input need not be named.
  std::optional<Shape> ShapeOf(const std::string& input) const;
  // Throws if a shape is given for a name that is not in `inputs`.
  void RequireInputsAmong(const std::vector<std::string>& inputs) const;

  std::map<std::string, Shape> input_shapes;
  std::vector<std::string> outputs;  // If this is empty, the net keeps its own outputs.
};

// Returns the layers that inference needs, with Input layers in place of the data layers, and a
// Softmax in place of each SoftmaxWithLoss. `weights_path` may be empty for a net with no weights.
Draft DeployDraft(NetDefinition definition, const std::string& weights_path, const Ends& ends);

// Drops Split and Dropout, and turns each normalization by stored statistics into a Scale.
void FreezeLayers(Draft& draft);

enum class Folding {
  // Folds a Bias into the layer before it, and a Scale into a Scale. Training still works.
  kBiases,
  kAll,  // Folds any per-channel affine map into the layer before it.
};
void FoldChannelMaps(Draft& draft, Folding folding);

// Rewrites the draft with only the layers and fields of BVLC Caffe 1.0. Throws, listing every type
// of layer that has no equivalent there.
void LowerToBvlc(Draft& draft);

// Writes the prototxt and the weights, and returns the number of layers.
int WriteDraft(Draft draft, const std::string& model_path, const std::string& weights_path);

}  // namespace crema::simplify
