#include "graph/layer_registry.h"

#include "core/suggest.h"

namespace crema {

std::unique_ptr<Layer> LayerRegistry::Create(const std::string& type,
                                             const LayerConfig& config) const {
  const auto found = factories_.find(type);
  if (found == factories_.end()) {
    FailField("type", Quoted(type), " is unknown", Suggestion(type, types()));
  }
  return found->second(config);
}

std::vector<std::string> LayerRegistry::types() const {
  std::vector<std::string> names;
  names.reserve(factories_.size());
  for (const auto& [name, factory] : factories_) names.push_back(name);
  return names;
}

}  // namespace crema
