#pragma once

#include "onnx/export/operator_writer.h"
#include "proto/layer.pb.h"
#include "runtime/model.h"

namespace crema::onnx {

// One layer of a model, and the means to write its operators.
class LayerWriter : public OperatorWriter {
 public:
  // `names` has a name for each of the model's values. A rehearsal is a dry run, which only finds
  // out whether the layer can be exported: its model may be an outline, and all weights read as
  // zeros.
  LayerWriter(GraphWriter& graph, const Model& model, const Node& node, const Names& names,
              bool is_rehearsal);

  const Model& model() const { return model_; }
  const Node& node() const { return node_; }
  const proto::LayerParameter& settings() const { return *model_.layers[node_.layer].settings; }
  int bottoms() const { return static_cast<int>(node_.bottoms.size()); }
  int tops() const { return static_cast<int>(node_.tops.size()); }
  int weights() const { return static_cast<int>(node_.weights.size()); }
  Name bottom(int i = 0) const { return names_[node_.bottoms[i].id]; }
  Names all_bottoms() const;
  // The type of the layer that writes a bottom.
  std::string source_type(int i) const;
  const Shape& shape(int i = 0) const { return model_.graph.values[node_.bottoms[i].id].shape; }
  const Shape& top_shape(int i = 0) const { return model_.graph.values[node_.tops[i]].shape; }
  int num_axes() const { return shape().num_axes(); }
  const Shape& weight_shape(int i) const { return model_.layers[node_.layer].weight_shapes[i]; }
  std::vector<float> weight_values(int i) const {
    return ValuesOf(weight_blob(i), weight_shape(i));
  }
  // The values that an input layer has written to a top.
  std::vector<float> top_values(int i) const {
    return ValuesOf(model_.blobs[node_.tops[i]].get(), top_shape(i));
  }
  std::optional<double> stored_factor() const { return model_.layers[node_.layer].factor(); }
  // Whether the layer behaves as in training, which its own `phase` can ask for.
  bool training() const { return settings().has_phase() && settings().phase() == proto::TRAIN; }

  Name Weight(int i) { return Weight(i, weight_shape(i)); }
  Name Weight(int i, const Shape& shape) { return Floats(shape, weight_values(i)); }

  // Adds a GraphWriter::State, which is zeros for one stream unless the caller gives it.
  GraphWriter::State AddState(const std::string& stem, int64_t size);

  // Throws if the file is for an older operator set.
  void RequireOpset(int least) const;

  // An exporter sets these if its operators are right only for the declared batch or image size.
  bool needs_fixed_batch = false, needs_fixed_size = false;

 private:
  const Blob* weight_blob(int i) const { return model_.weights[node_.weights[i].id].blob.get(); }
  std::vector<float> ValuesOf(const Blob* blob, const Shape& shape) const;

  const Model& model_;
  const Node& node_;
  const Names& names_;
  bool is_rehearsal_;
};

// Throws "`what` has no ONNX form" unless `holds`. `what` describes the setting at fault.
void RequireForm(bool holds, const char* what);

}  // namespace crema::onnx
