#pragma once

#include <array>
#include <map>

#include "graph/graph.h"
#include "graph/layer.h"

namespace crema {

// Takes mixup's labels to the layers that judge by them, while a model's graph is built.
//
// A data layer that mixes images has two more tops than its prototxt names, each with the shape of
// its labels: the labels of the images that were mixed in, and those images' shares. A layer that
// judges by the labels gets these as its third and fourth bottoms. Any other reader is refused,
// since it would take each image to be of one class.
class MixedLabels {
 public:
  // Adds those bottoms to a node that has its declared ones, if it needs them.
  void AddBottoms(const Layer& layer, Node& node, Graph& graph) const;
  // Sees each node once it has its traits and its tops. Throws if it may not read its bottoms.
  void Follow(const Layer& layer, const Node& node, Graph& graph);

 private:
  // For each value that holds the labels of mixed images, the two that complete it.
  std::map<int, std::array<int, 2>> companions_;
};

}  // namespace crema
