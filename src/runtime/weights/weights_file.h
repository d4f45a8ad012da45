// .caffemodel files, and their HDF5 form.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/net.h"

namespace crema {
namespace proto {
class NetParameter;
}  // namespace proto
class WeightsReader;

// Loads one layer's blobs, which it may first rewrite. Throws as StoredWeights::LoadInto does.
void LoadLayer(StoredBlobs& blobs, const Node& node, const Model& model);

// Called with each layer as soon as it is loaded.
using AfterLayer = std::function<void(const Node&)>;

class StoredWeights {
 public:
  static StoredWeights Read(const std::string& path);
  // Parses the bytes of a .caffemodel. Errors refer to it as `name`.
  static StoredWeights Parse(std::string_view bytes, const std::string& name);

  bool empty() const;

  // Some forks' layers store blobs that their prototxt does not declare. This adds the settings
  // that make crema's layers expect those blobs.
  void Fit(NetDefinition& definition) const;

  // Loads the blobs of the layers whose names match, and returns the names of the layers that have
  // weights and got none. Throws if no layer matches, a shape differs or a value is not finite.
  std::vector<std::string> LoadInto(const Model& model, const AfterLayer& after = {}) const;
  // Like LoadInto, but also throws if a layer with weights finds none. The weights must not change
  // afterwards, because in int8 only the rounded filters may be kept.
  void LoadAllInto(Model& model, const Context& context) const;

 private:
  StoredWeights(std::string name, std::shared_ptr<const WeightsReader> reader);

  std::string name_;
  std::shared_ptr<const WeightsReader> reader_;        // Null for HDF5.
  std::set<std::pair<std::string, int>> blob_counts_;  // Each stored layer's name and blob count.
};

inline std::vector<std::string> LoadWeights(const std::string& path, Net& net) {
  return StoredWeights::Read(path).LoadInto(net.model());
}

// Builds a net for inference, and loads all its weights. The path may be empty only if the net has
// no weights.
std::unique_ptr<Net> LoadNet(NetDefinition definition, const std::string& weights_path,
                             const Context& context, std::vector<std::string> keep = {});

// Returns the contents of a .caffemodel: each layer's settings and blobs.
proto::NetParameter StoreWeights(const Model& model, bool with_diffs);

// Writes HDF5 if the path ends in ".h5", and otherwise a .caffemodel. Throws, and writes nothing,
// if a weight is not finite.
void SaveWeights(const Net& net, const std::string& path, bool with_diffs = false);

}  // namespace crema
