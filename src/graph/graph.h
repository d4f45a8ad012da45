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
  int source = 0;  // The index in the model of this value, or of the one it is converted from.
  Shape shape;
  Format format;
  float loss_weight = 0;
  bool is_output = false;  // No layer reads it.
  // Whether the caller can reach the value through a Blob. If so, it has the Real type, Caffe's
  // order and memory of its own.
  bool exposed = false;
  // The last layer that reads the value, and the last that gives it a gradient, or -1.
  int last_reader = -1, last_gradient_reader = -1;
  bool is_known = true;  // False in an outline, if the shape could not be inferred.
  // The calibrated scale and zero point. Only `format` says whether the value is stored as bytes.
  std::optional<Quantization> quantization;
};

// A bottom or a weight blob of a node.
struct Operand {
  int id;
  bool gradient = false;  // Whether Backward computes this operand's gradient.
};

// What a convolution or an inner product needs to run in int8, beside its bottom's quantization.
struct Int8Settings {
  std::vector<float> input_means;  // Int8ConvolutionSpec explains all three fields.
  bool is_portable = false;
  std::shared_ptr<const std::vector<RoundedFilter>> rounded;
};

struct Node {
  std::string name;
  int layer = 0;  // The index of the model's layer that errors name: a chain's head, if it has one.
  std::shared_ptr<const OperationDescriptor> descriptor;
  Traits traits;
  std::vector<Operand> bottoms, weights;
  std::vector<int> tops;
  bool is_conversion = false;
  bool keep_ties = false;  // The node must give equal outputs for equal inputs. See KeepTies.
  // The index of an earlier node whose top is this node's bottom. That top is not kept, but
  // recomputed before this node's Backward.
  std::optional<int> recomputes;

  // Whether Backward runs even if no operand needs a gradient. A user's layer may keep a gradient
  // of its own.
  bool is_forced = false;
  std::shared_ptr<const Int8Settings> int8;  // Null unless the node is to run in int8.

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
