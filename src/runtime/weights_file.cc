#include "runtime/weights_file.h"

#include <glog/logging.h>

#include <algorithm>
#include <set>

#include "io/binary_proto.h"
#include "io/hdf5_file.h"
#include "io/record.h"
#include "io/stored_blob.h"
#include "proto/net.pb.h"
#include "proto/weights.pb.h"
#include "runtime/weights_hdf5.h"

namespace crema {
namespace {

// Moves the layers of the two older formats to the current one.
void UpgradeLayers(proto::WeightsFile& file) {
  for (proto::WeightsFile::V1Layer& old : *file.mutable_layers()) {
    proto::WeightsFile::Layer& layer = *file.add_layer();
    layer.set_name(old.has_layer() ? old.layer().name() : old.name());
    layer.mutable_blobs()->Swap(old.has_layer() ? old.mutable_layer()->mutable_blobs()
                                                : old.mutable_blobs());
  }
}

proto::WeightsFile ReadWeightsFile(const std::string& path) {
  proto::WeightsFile file;
  ReadBinaryProto(path, "a weights file", file);
  UpgradeLayers(file);
  return file;
}

// Returns which of the model's weights it has loaded.
std::vector<bool> LoadProtoWeights(const std::string& path, const Model& model) {
  proto::WeightsFile file = ReadWeightsFile(path);
  const std::vector<Node>& nodes = model.graph.nodes;
  std::set<int> loaded_layers;
  std::vector<bool> loaded(model.weights.size());
  for (proto::WeightsFile::Layer& stored : *file.mutable_layer()) {
    // Layers that share a name are matched in order.
    const auto node = std::ranges::find_if(nodes, [&](const Node& each) {
      return each.name == stored.name() && !loaded_layers.contains(each.layer) &&
             each.weights.empty() == stored.blobs().empty();
    });
    if (node == nodes.end()) {
      LOG(INFO) << "Ignoring source layer " << stored.name();
      continue;
    }
    Concerning(path + ": layer " + Quoted(node->name),
               [&] { LoadLayer(*stored.mutable_blobs(), *node, model); });
    loaded_layers.insert(node->layer);
    for (const Operand& weight : node->weights) loaded[weight.id] = true;
  }
  return loaded;
}

}  // namespace

void LoadLayer(google::protobuf::RepeatedPtrField<proto::BlobProto>& blobs, const Node& node,
               const Model& model) {
  const std::vector<proto::BlobProto*> stored(blobs.pointer_begin(), blobs.pointer_end());
  Require(stored.size() == node.weights.size(), "the file has ", stored.size(),
          " blobs, but the net needs ", node.weights.size());
  model.layers[node.layer].layer->Reinterpret(stored);
  for (size_t i = 0; i < stored.size(); ++i) {
    Blob& blob = *model.weights[node.weights[i].id].blob;
    const Shape shape = ShapeOf(*stored[i]);
    if (i == 0 && shape.rank() == 4 && blob.shape().rank() == 4) {
      Require(shape == blob.shape(), "the stored shape is ", shape, ", but the net needs ",
              blob.shape(), ColourHint(shape[1], blob.shape()[1]));
    }
    blob.Load(*stored[i]);
    Require(blob.IsFinite(), "its weights are not finite");
  }
}

void RequireWholeWeights(const std::string& path) {
  Require(Hdf5File::Recognizes(path) ? Hdf5File::Open(path).Has("data")
                                     : !ReadWeightsFile(path).layer().empty(),
          path, ": has no layers");
}

std::vector<std::string> LoadWeights(const std::string& path, Net& net) {
  const Model& model = net.model();
  const std::vector<bool> loaded =
      Hdf5File::Recognizes(path) ? LoadHdf5Weights(path, model) : LoadProtoWeights(path, model);
  Require(std::count(loaded.begin(), loaded.end(), true) > 0 || loaded.empty(), path,
          ": holds weights for none of the net's layers; they are matched by name");

  std::vector<std::string> unloaded;
  for (const Node& node : model.graph.nodes) {
    const auto is_loaded = [&](const Operand& weight) { return loaded[weight.id]; };
    if (!std::ranges::all_of(node.weights, is_loaded)) unloaded.push_back(node.name);
  }
  return unloaded;
}

void SaveWeights(const Net& net, const std::string& path, bool with_diffs) {
  const Model& model = net.model();
  for (const Weight& weight : model.weights) {
    model.layers[weight.owner].Blame([&] {
      Require(weight.blob->IsFinite(), "its weights are not finite, so ", path, " was not written");
    });
  }
  if (path.ends_with(".h5")) return SaveHdf5Weights(model, path, with_diffs);
  proto::NetParameter file;
  file.set_name(model.name);
  for (const Node& node : model.graph.nodes) {
    proto::LayerParameter& layer = *file.add_layer() = *model.layers[node.layer].settings;
    for (const Operand& weight : node.weights)
      model.weights[weight.id].blob->Store(*layer.add_blobs(), with_diffs);
  }
  WriteBinaryProto(path, file);
}

}  // namespace crema
