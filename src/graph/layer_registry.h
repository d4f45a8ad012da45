#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/layer.h"

namespace crema {

// Makes layers by the type names of a prototxt.
class LayerRegistry {
 public:
  // Every layers/<family>/<name>_layer.cc defines Register<Name>Layer(LayerRegistry&), and the
  // build calls them all here. A static link would drop objects that registered themselves.
  static const LayerRegistry& BuiltIn();

  template <class LayerType>
  void Add(const std::string& type) {
    factories_[type] = [](const LayerConfig& config) {
      return std::make_unique<LayerType>(config);
    };
  }

  std::unique_ptr<Layer> Create(const std::string& type, const LayerConfig& config) const;
  std::vector<std::string> types() const;

 private:
  std::map<std::string, std::function<std::unique_ptr<Layer>(const LayerConfig&)>> factories_;
};

}  // namespace crema
