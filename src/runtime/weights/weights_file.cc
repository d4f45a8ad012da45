#include "runtime/weights/weights_file.h"

#include <glog/logging.h>

#include <algorithm>
#include <cmath>

#include "graph/layer_registry.h"
#include "io/db/record.h"
#include "io/formats/hdf5_file.h"
#include "io/proto/binary_proto.h"
#include "io/proto/definitions.h"
#include "io/proto/stored_blob.h"
#include "io/proto/weights_reader.h"
#include "proto/net.pb.h"
#include "runtime/weights/weights_hdf5.h"

namespace crema {
namespace {

double FactorIn(const proto::BlobProto& blob) {
  double factor = 0;
  LoadValues(blob, {&factor, {}, DType::kFloat64});
  Require(std::isfinite(factor), "its weights are not finite");
  return factor;
}

// Returns which of the model's weights it has loaded.
std::vector<bool> LoadProtoWeights(const WeightsReader& reader, const std::string& path,
                                   const Model& model, const AfterLayer& after) {
  const std::vector<Node>& nodes = model.graph.nodes;
  std::set<int> loaded_layers;
  std::vector<bool> loaded(model.weights.size());
  reader.ForEachLayer([&](WeightsReader::Layer& stored) {
    // Layers that share a name are matched in order.
    const auto node = std::ranges::find_if(nodes, [&](const Node& each) {
      return each.name == stored.name() && !loaded_layers.contains(each.layer) &&
             (each.weights.empty() == stored.blobs().empty() ||
              model.layers[each.layer].takes_factor());
    });
    if (node == nodes.end()) {
      LOG(INFO) << "Ignoring source layer " << stored.name();
      return;
    }
    WithErrorContext(path + ": layer " + Quoted(node->name),
                     [&] { LoadLayer(*stored.mutable_blobs(), *node, model); });
    loaded_layers.insert(node->layer);
    for (const Operand& weight : node->weights) loaded[weight.id] = true;
    if (after) after(*node);
  });
  return loaded;
}

}  // namespace

void LoadLayer(StoredBlobs& blobs, const Node& node, const Model& model) {
  for (proto::BlobProto& stored : blobs) UnpackRawData(stored);
  const ModelLayer& declared = model.layers[node.layer];
  if (declared.takes_factor() && blobs.size() <= 1) {
    *declared.stored_factor = blobs.empty() ? std::nullopt : std::optional(FactorIn(blobs[0]));
    return;
  }
  Require(blobs.size() == std::ssize(node.weights), "the file has ", blobs.size(),
          " blobs, but the net needs ", node.weights.size());
  declared.layer->Reinterpret(blobs, declared.weight_shapes);
  for (int i = 0; i < blobs.size(); ++i) {
    Blob& blob = *model.weights[node.weights[i].id].blob;
    const Shape shape = ShapeOf(blobs[i]);
    if (i == 0 && shape.num_axes() == 4 && blob.shape().num_axes() == 4) {
      Require(shape == blob.shape(), "the stored shape is ", shape, ", but the net needs ",
              blob.shape(), ColourHint(shape[1], blob.shape()[1]));
    }
    blob.Load(blobs[i]);
    Require(blob.IsFinite(), "its weights are not finite");
  }
}

// This first pass also finds any damage, before a net's weights are touched.
StoredWeights::StoredWeights(std::string name, std::shared_ptr<const WeightsReader> reader)
    : name_(std::move(name)), reader_(std::move(reader)) {
  if (!reader_) return;
  reader_->ForEachLayer([&](const WeightsReader::Layer& layer) {
    blob_counts_.emplace(layer.name(), layer.blobs_size());
  });
}

StoredWeights StoredWeights::Read(const std::string& path) {
  if (Hdf5File::Recognizes(path)) return {path, nullptr};
  return {path, std::make_shared<WeightsReader>(WeightsReader::Open(path))};
}

StoredWeights StoredWeights::Parse(std::string_view bytes, const std::string& name) {
  return {name, std::make_shared<WeightsReader>(WeightsReader::OfBytes(std::string(bytes), name))};
}

bool StoredWeights::empty() const {
  return reader_ ? blob_counts_.empty() : !Hdf5File::Open(name_).Has("data");
}

void StoredWeights::Fit(NetDefinition& definition) const {
  const std::optional<Hdf5File> hdf5 =
      reader_ ? std::nullopt : std::optional(Hdf5File::Open(name_));
  const auto has_blobs = [&](const std::string& layer, int count) {
    const auto has = [&](int index) { return hdf5->Has(Text("data/", layer, '/', index)); };
    return hdf5 ? has(count - 1) && !has(count) : blob_counts_.contains({layer, count});
  };
  for (proto::LayerParameter& layer : *definition.message.mutable_layer()) {
    if (const SettingsFitter* fit = LayerRegistry::BuiltIn().FindFitter(layer.type()))
      (*fit)(layer, [&](int count) { return has_blobs(layer.name(), count); });
  }
}

std::vector<std::string> StoredWeights::LoadInto(const Model& model,
                                                 const AfterLayer& after) const {
  const std::vector<bool> loaded = reader_ ? LoadProtoWeights(*reader_, name_, model, after)
                                           : LoadHdf5Weights(name_, model, after);
  Require(std::count(loaded.begin(), loaded.end(), true) > 0 || loaded.empty(), name_,
          ": holds weights for none of the net's layers; they are matched by name");

  std::vector<std::string> unloaded;
  for (const Node& node : model.graph.nodes) {
    const auto is_loaded = [&](const Operand& weight) { return loaded[weight.id]; };
    if (!std::ranges::all_of(node.weights, is_loaded)) unloaded.push_back(node.name);
  }
  return unloaded;
}

void StoredWeights::LoadAllInto(Model& model, const Context& context) const {
  const auto round = [&](const Node& node) {
    if (context.int8 && context.int8->calibrations.size() == 1)
      KeepOnlyRounded(model, node, context.int8->calibrations[0]);
  };
  std::string unloaded;
  for (const std::string& layer : LoadInto(model, round)) unloaded += ' ' + Quoted(layer);
  Require(unloaded.empty(), name_, ": has no weights for these layers:", unloaded);
}

std::unique_ptr<Net> LoadNet(NetDefinition definition, const std::string& weights_path,
                             const Context& context, std::vector<std::string> keep) {
  std::optional<StoredWeights> weights;
  if (!weights_path.empty()) weights.emplace(StoredWeights::Read(weights_path)).Fit(definition);
  auto net = std::make_unique<Net>(
      definition, context, NetOptions{.backward = false, .keep = std::move(keep), .fills = false});
  Require(weights || net->model().weights.empty(), "--weights is missing");
  if (weights) weights->LoadAllInto(net->mutable_model(), context);
  net->FollowCalibration();
  return net;
}

proto::NetParameter StoreWeights(const Model& model, bool with_diffs) {
  proto::NetParameter file;
  file.set_name(model.name);
  for (const Node& node : model.graph.nodes) {
    proto::LayerParameter& layer = *file.add_layer() = *model.layers[node.layer].settings;
    for (const Operand& weight : node.weights)
      model.weights[weight.id].blob->Store(*layer.add_blobs(), with_diffs);
    if (std::optional<double> factor = model.layers[node.layer].factor())
      StoreValues({&*factor, {}, DType::kFloat64}, nullptr, *layer.add_blobs());
  }
  return file;
}

void SaveWeights(const Net& net, const std::string& path, bool with_diffs) {
  const Model& model = net.model();
  for (const Weight& weight : model.weights) {
    model.layers[weight.owner].WithErrorContext([&] {
      Require(weight.blob->IsFinite(), "its weights are not finite, so ", path, " was not written");
    });
  }
  if (path.ends_with(".h5")) return SaveHdf5Weights(model, path, with_diffs);
  WriteBinaryProto(path, StoreWeights(model, with_diffs));
}

}  // namespace crema
