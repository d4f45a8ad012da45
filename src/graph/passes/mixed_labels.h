#pragma once

#include <array>
#include <map>

#include "graph/graph.h"
#include "graph/layer.h"

namespace crema {

// Routes mixup's extra labels to the loss and accuracy layers, while a model's graph is built.
//
// A data layer that mixes images has two more tops than its prototxt names, each with the shape of
// its labels: the labels of the images that were mixed in, and those images' shares. A layer that
// compares scores with the labels (Layer::judging) gets these as its third and fourth bottoms. Any
// other reader is refused, since it would take each image to be of one class.
class MixedLabels {
 public:
  // Appends the two extra bottoms to the node's declared ones, if it needs them.
  void AddBottoms(const Layer& layer, Node& node, Graph& graph) const;
  // Call this for each node, once it has its traits and its tops. It tracks which values hold mixed
  // labels, and throws if the node reads them but cannot use them.
  void Follow(const Layer& layer, const Node& node, Graph& graph);

 private:
  // Maps each value that holds mixed images' labels to the values with the other labels and shares.
  std::map<int, std::array<int, 2>> companions_;
};

}  // namespace crema
