#include "runtime/weights/weights_file.h"

#include <glog/logging.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/layer_registry.h"
#include "io/db/record.h"
#include "io/files.h"
#include "io/formats/hdf5_file.h"
#include "io/proto/binary_proto.h"
#include "io/proto/definitions.h"
#include "io/proto/stored_blob.h"
#include "proto/net.pb.h"
#include "proto/weights.pb.h"
#include "runtime/weights/weights_hdf5.h"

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

// MyCaffe adds 256 zeros, a tag, a version, an offset and the tag again.
constexpr size_t kTrailerBytes = 256 + 10 + 32 + 8 + 10;

// How many of a file's last bytes are such a trailer.
size_t TrailerIn(std::string_view end) {
  constexpr std::string_view kTag = "mycaffe.ai";
  const bool is_there = end.size() >= kTrailerBytes && end.ends_with(kTag) &&
                        end.substr(end.size() - kTrailerBytes + 256).starts_with(kTag);
  return is_there ? kTrailerBytes : 0;
}

void RequireParsed(bool parsed, const std::string& name) {
  Require(parsed, name, ": is not a weights file, or is damaged or cut short");
}

double FactorIn(const proto::BlobProto& blob) {
  double factor = 0;
  LoadValues(blob, {&factor, {}, DType::kFloat64});
  Require(std::isfinite(factor), "its weights are not finite");
  return factor;
}

// Returns which of the model's weights it has loaded.
std::vector<bool> LoadProtoWeights(proto::WeightsFile& file, const std::string& path,
                                   const Model& model) {
  const std::vector<Node>& nodes = model.graph.nodes;
  std::set<int> loaded_layers;
  std::vector<bool> loaded(model.weights.size());
  for (proto::WeightsFile::Layer& stored : *file.mutable_layer()) {
    // Layers that share a name are matched in order.
    const auto node = std::ranges::find_if(nodes, [&](const Node& each) {
      return each.name == stored.name() && !loaded_layers.contains(each.layer) &&
             (each.weights.empty() == stored.blobs().empty() ||
              model.layers[each.layer].takes_factor());
    });
    if (node == nodes.end()) {
      LOG(INFO) << "Ignoring source layer " << stored.name();
      continue;
    }
    WithErrorContext(path + ": layer " + Quoted(node->name),
                     [&] { LoadLayer(*stored.mutable_blobs(), *node, model); });
    loaded_layers.insert(node->layer);
    for (const Operand& weight : node->weights) loaded[weight.id] = true;
  }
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

StoredWeights::StoredWeights(std::string name, std::shared_ptr<proto::WeightsFile> file)
    : name_(std::move(name)), file_(std::move(file)) {
  if (file_) UpgradeLayers(*file_);
}

StoredWeights StoredWeights::Read(const std::string& path) {
  if (Hdf5File::Recognizes(path)) return {path, nullptr};
  const File file = File::OpenToRead(path);
  struct stat status {};
  std::string end(kTrailerBytes, ' ');
  const bool has_trailer =
      fstat(file.descriptor(), &status) == 0 &&
      pread(file.descriptor(), end.data(), end.size(), status.st_size - std::ssize(end)) > 0 &&
      TrailerIn(end) > 0;
  if (has_trailer) return Parse(ReadFile(path, INT_MAX), path);
  const auto message = std::make_shared<proto::WeightsFile>();
  RequireParsed(message->ParseFromFileDescriptor(file.descriptor()), path);
  return {path, message};
}

StoredWeights StoredWeights::Parse(std::string_view bytes, const std::string& name) {
  bytes.remove_suffix(TrailerIn(bytes));
  const auto message = std::make_shared<proto::WeightsFile>();
  RequireParsed(bytes.size() <= INT_MAX &&
                    message->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
                name);
  return {name, message};
}

bool StoredWeights::empty() const {
  return file_ ? file_->layer().empty() : !Hdf5File::Open(name_).Has("data");
}

void StoredWeights::Fit(NetDefinition& definition) const {
  const std::optional<Hdf5File> hdf5 = file_ ? std::nullopt : std::optional(Hdf5File::Open(name_));
  const auto has_blobs = [&](const std::string& layer, int count) {
    const auto has = [&](int index) { return hdf5->Has(Text("data/", layer, '/', index)); };
    if (hdf5) return has(count - 1) && !has(count);
    return std::ranges::any_of(file_->layer(), [&](const proto::WeightsFile::Layer& stored) {
      return stored.name() == layer && stored.blobs_size() == count;
    });
  };
  for (proto::LayerParameter& layer : *definition.message.mutable_layer()) {
    if (const SettingsFitter* fit = LayerRegistry::BuiltIn().FindFitter(layer.type()))
      (*fit)(layer, [&](int count) { return has_blobs(layer.name(), count); });
  }
}

std::vector<std::string> StoredWeights::LoadInto(const Model& model) {
  const std::vector<bool> loaded =
      file_ ? LoadProtoWeights(*file_, name_, model) : LoadHdf5Weights(name_, model);
  Require(std::count(loaded.begin(), loaded.end(), true) > 0 || loaded.empty(), name_,
          ": holds weights for none of the net's layers; they are matched by name");

  std::vector<std::string> unloaded;
  for (const Node& node : model.graph.nodes) {
    const auto is_loaded = [&](const Operand& weight) { return loaded[weight.id]; };
    if (!std::ranges::all_of(node.weights, is_loaded)) unloaded.push_back(node.name);
  }
  return unloaded;
}

void StoredWeights::LoadAllInto(const Model& model) && {
  std::string unloaded;
  for (const std::string& layer : LoadInto(model)) unloaded += ' ' + Quoted(layer);
  Require(unloaded.empty(), name_, ": has no weights for these layers:", unloaded);
  file_.reset();
}

std::unique_ptr<Net> LoadNet(NetDefinition definition, const std::string& weights_path,
                             const Context& context, std::vector<std::string> keep) {
  std::optional<StoredWeights> weights;
  if (!weights_path.empty()) weights.emplace(StoredWeights::Read(weights_path)).Fit(definition);
  auto net = std::make_unique<Net>(definition, context,
                                   NetOptions{.backward = false, .keep = std::move(keep)});
  Require(weights || net->model().weights.empty(), "--weights is missing");
  if (weights) std::move(*weights).LoadAllInto(net->model());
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
