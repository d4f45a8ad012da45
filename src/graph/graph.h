// A net as a graph in which every value is written once: an in-place layer only reuses a name.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/quantization.h"
#include "graph/operation.h"
#include "graph/traits.h"

namespace crema {

// The model's layers from `first` to `last`, both included.
struct LayerRange {
  int first = 0, last = INT_MAX;
  bool contains(int layer) const { return first <= layer && layer <= last; }
  bool operator==(const LayerRange&) const = default;
};

struct Value {
  std::string name;
  int source = 0;  // The model's value that this is, or is a copy of in another format.
  Shape shape;
  Format format;
  float loss_weight = 0;
  bool is_output = false;  // No layer reads it.
  // The caller can reach it through a Blob, so it is Real, in Caffe's order, and has memory of its
  // own.
  bool exposed = false;
  // The last layer that reads it, and the last that gives it a gradient.
  int last_reader = -1, last_gradient_reader = -1;
  bool is_known = true;  // In an outline, its shape may not be.
  // What calibration gives it as bytes. Only its format tells whether it is stored so.
  std::optional<Quantization> quantization;
};

// A bottom or a weight blob of a node.
struct Operand {
  int id;
  bool gradient = false;  // Whether Backward computes one for it.
};

// What a convolution or an inner product needs to run in int8, beside its bottom's quantization.
struct Int8Settings {
  std::vector<float> input_means;  // See Int8ConvolutionSpec, for all three.
  bool is_portable = false;
  std::shared_ptr<const std::vector<RoundedFilter>> rounded;
};

struct Node {
  std::string name;
  int layer = 0;  // The model's layer that errors name: of a chain, its head.
  std::shared_ptr<const OperationDescriptor> descriptor;
  Traits traits;
  std::vector<Operand> bottoms, weights;
  std::vector<int> tops;
  bool is_conversion = false;
  bool keep_ties = false;  // It must give equal outputs for equal inputs.
  // An earlier node, whose top is this one's bottom. It is not kept, but recomputed before
  // Backward.
  std::optional<int> recomputes;

  // Whether its Backward runs even with no gradient to give: a user's layer may keep one.
  bool is_forced = false;
  std::shared_ptr<const Int8Settings> int8;  // Null unless it is to run so.

  bool backward() const {
    if (is_forced) return true;
    for (const auto* operands : {&bottoms, &weights}) {
      for (const Operand& operand : *operands) {
        if (operand.gradient) return true;
      }
    }
    return false;
  }
};

// Nodes are in the order they run.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;

  bool backward() const {
    for (const Node& node : nodes) {
      if (node.backward()) return true;
    }
    return false;
  }

  // For each value, whether the backward run has a diff for it.
  std::vector<bool> FindDiffs() const {
    std::vector<bool> has_diff(values.size());
    for (const Node& node : nodes) {
      for (const int top : node.tops) has_diff[top] = node.backward();
      for (const Operand& bottom : node.bottoms) {
        if (bottom.gradient) has_diff[bottom.id] = true;
      }
    }
    return has_diff;
  }
};

}  // namespace crema
