// .caffemodel files, and their HDF5 form.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/net.h"

namespace crema {
namespace proto {
class NetParameter;
class WeightsFile;
}  // namespace proto

// Loads one layer's blobs, which it may first rewrite. Throws as StoredWeights::LoadInto does.
void LoadLayer(StoredBlobs& blobs, const Node& node, const Model& model);

class StoredWeights {
 public:
  static StoredWeights Read(const std::string& path);
  // From the bytes of a .caffemodel, which errors call `name`.
  static StoredWeights Parse(std::string_view bytes, const std::string& name);

  bool empty() const;

  // Some forks' layers have blobs that their prototxt does not tell of. This adds the settings that
  // give them those.
  void Fit(NetDefinition& definition) const;

  // Loads the blobs of the layers whose names match, and returns the names of the layers that have
  // weights and got none. Throws if no layer matches, a shape differs or a value is not finite.
  std::vector<std::string> LoadInto(const Model& model);
  // Throws too unless every layer that has weights finds them.
  void LoadAllInto(const Model& model) &&;

 private:
  StoredWeights(std::string name, std::shared_ptr<proto::WeightsFile> file);

  std::string name_;
  std::shared_ptr<proto::WeightsFile> file_;  // Null for HDF5, which is read as it is loaded.
};

inline std::vector<std::string> LoadWeights(const std::string& path, Net& net) {
  return StoredWeights::Read(path).LoadInto(net.model());
}

// A net for inference, with all its weights from a file. Without a file, it may have no weights.
std::unique_ptr<Net> LoadNet(NetDefinition definition, const std::string& weights_path,
                             const Context& context, std::vector<std::string> keep = {});

// Each layer's settings and blobs.
proto::NetParameter StoreWeights(const Model& model, bool with_diffs);

// In HDF5 if the path ends in ".h5". Throws, and writes nothing, if a weight is not finite.
void SaveWeights(const Net& net, const std::string& path, bool with_diffs = false);

}  // namespace crema
