#include "runtime/weights/weights_hdf5.h"

#include <set>

#include "io/files.h"
#include "io/formats/hdf5_file.h"
#include "proto/blob.pb.h"

namespace crema {

std::vector<bool> LoadHdf5Weights(const std::string& path, const Model& model,
                                  const AfterLayer& after) {
  const Hdf5File file = Hdf5File::Open(path);
  Require(file.Has("data"), path, ": is not a weights file");
  std::vector<bool> loaded(model.weights.size());
  for (const Node& node : model.graph.nodes) {
    const auto name = [&](size_t index) { return Text("data/", node.name, '/', index); };
    const bool takes_blobs = !node.weights.empty() || model.layers[node.layer].takes_factor();
    if (!takes_blobs || !file.Has("data/" + node.name)) continue;
    google::protobuf::RepeatedPtrField<proto::BlobProto> blobs;
    for (size_t i = 0;; ++i) {
      if (file.Has(name(i))) {
        file.Read(name(i), *blobs.Add());
      } else if (i < node.weights.size() && loaded[node.weights[i].id]) {
        // Caffe writes a shared blob only once, so reuse the one that is loaded already.
        model.weights[node.weights[i].id].blob->Store(*blobs.Add());
      } else {
        break;
      }
    }
    WithErrorContext(path + ": layer " + Quoted(node.name), [&] { LoadLayer(blobs, node, model); });
    for (const Operand& weight : node.weights) loaded[weight.id] = true;
    if (after) after(node);
  }
  return loaded;
}

void RequireHdf5Names(const Model& model) {
  std::set<std::string> names;
  for (const Node& node : model.graph.nodes) {
    model.layers[node.layer].WithErrorContext([&] {
      Require(node.weights.empty() || (!node.name.empty() && names.insert(node.name).second),
              "needs a name of its own for an HDF5 snapshot");
    });
  }
}

void SaveHdf5Weights(const Model& model, const std::string& path, bool with_diffs) {
  RequireHdf5Names(model);
  ReplaceFileByPath(path, [&](const std::string& temporary) {
    Hdf5File file = Hdf5File::Create(temporary, path);
    file.AddGroup("data");
    for (const Node& node : model.graph.nodes) {
      for (size_t i = 0; i < node.weights.size(); ++i) {
        const Blob& blob = *model.weights[node.weights[i].id].blob;
        file.Write(Text("data/", node.name, '/', i), blob.HostView(blob.data()));
        if (with_diffs) file.Write(Text("diff/", node.name, '/', i), blob.HostView(blob.diff()));
      }
      if (std::optional<double> factor = model.layers[node.layer].factor())
        file.Write(Text("data/", node.name, "/0"), {&*factor, {}, DType::kFloat64});
    }
    file.Flush();
  });
}

}  // namespace crema
