#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/layer.h"

namespace crema {

using LayerFactory = std::function<std::unique_ptr<Layer>(const LayerConfig&)>;
// Adapts a layer's settings to a weights file, where the prototxt leaves open which fork the layer
// is from. has_blobs(count) says whether the file has exactly `count` blobs for the layer.
using SettingsFitter =
    std::function<void(proto::LayerParameter&, const std::function<bool(int)>& has_blobs)>;

// Makes layers by the type names of a prototxt.
class LayerRegistry {
 public:
  // Every layers/<family>/<name>_layer.cc defines Register<Name>Layer(LayerRegistry&), and the
  // build calls them all here. A static link would drop objects that registered themselves.
  static const LayerRegistry& BuiltIn();

  // Adds a type for the whole process, or replaces one that was added at run time. Any thread may
  // call it. Throws if the type is built in.
  static void AddAtRunTime(const std::string& type, LayerFactory factory);
  // Like AddAtRunTime, but may replace a built-in type, as a fork's own version of one does.
  static void Override(const std::string& type, LayerFactory factory);
  // Makes a layer of a built-in type, or of one that was added at run time.
  static std::unique_ptr<Layer> Create(const std::string& type, const LayerConfig& config);
  // Returns "" if Create knows the type, and otherwise the rest of an error message that begins
  // with "type ".
  static std::string WhyMissing(const std::string& type);

  void Add(const std::string& type, LayerFactory factory) { factories_[type] = std::move(factory); }
  template <class LayerType>
  void Add(const std::string& type) {
    Add(type, [](const LayerConfig& config) { return std::make_unique<LayerType>(config); });
  }

  void AddFitter(const std::string& type, SettingsFitter fit) { fitters_[type] = std::move(fit); }

  std::vector<std::string> types() const;
  const LayerFactory& factory(const std::string& type) const { return factories_.at(type); }
  // Returns null if the type has no fitter.
  const SettingsFitter* FindFitter(const std::string& type) const {
    const auto found = fitters_.find(type);
    return found == fitters_.end() ? nullptr : &found->second;
  }

 private:
  std::map<std::string, LayerFactory> factories_;
  std::map<std::string, SettingsFitter> fitters_;
};

}  // namespace crema
