#include "graph/layer_registry.h"

#include <algorithm>
#include <mutex>

#include "core/suggest.h"
#include "graph/python/interpreter.h"
#include "io/plugins.h"
#include "io/proto/fork_fields.h"
#include "io/proto/fork_spellings.h"

namespace crema {
namespace {

struct AddedTypes {
  // Never destroyed: a factory's code may be in a library that is gone by then.
  static AddedTypes& Get() {
    static auto& added = *new AddedTypes;
    return added;
  }

  std::mutex mutex;
  LayerRegistry registry;
};

}  // namespace

void LayerRegistry::AddAtRunTime(const std::string& type, LayerFactory factory) {
  Require(!BuiltIn().factories_.contains(type), "the layer type ", Quoted(type),
          " is built in, and cannot be replaced");
  Override(type, std::move(factory));
}

void LayerRegistry::Override(const std::string& type, LayerFactory factory) {
  AddedTypes& added = AddedTypes::Get();
  const std::lock_guard lock(added.mutex);
  added.registry.Add(type, std::move(factory));
}

std::unique_ptr<Layer> LayerRegistry::Create(const std::string& type, const LayerConfig& config) {
  LoadPluginsOfEnvironment();
  std::unique_lock lock(AddedTypes::Get().mutex);
  LayerRegistry known = AddedTypes::Get().registry;
  lock.unlock();
  if (known.factories_.contains(type)) return known.factories_[type](config);
  const auto& built_in = BuiltIn().factories_;
  if (const auto found = built_in.find(type); found != built_in.end()) {
    RequireOwnFields(config.message());
    return found->second(config);
  }

  if (type == "Python") {
    config.NoteOutsideNeed();
    const std::string& failure = python::StartInterpreter();
    RequireField(failure.empty(), "type", "\"Python\" is not available: ", failure);
    lock.lock();
    const LayerFactory factory = AddedTypes::Get().registry.factory(type);
    lock.unlock();
    return factory(config);
  }
  FailField("type", WhyMissing(type));
}

std::string LayerRegistry::WhyMissing(const std::string& type) {
  if (type == "Python" || BuiltIn().factories_.contains(type)) return "";
  LoadPluginsOfEnvironment();
  std::unique_lock lock(AddedTypes::Get().mutex);
  std::vector<std::string> known = AddedTypes::Get().registry.types();
  lock.unlock();
  if (std::ranges::count(known, type) > 0) return "";
  if (const std::string_view fork = ForkOfMissingLayer(type); !fork.empty())
    return Text(Quoted(type), " is from ", fork, ", and crema does not implement it");
  for (const auto& [name, factory] : BuiltIn().factories_) known.push_back(name);
  return Text(Quoted(type), " is unknown", Suggestion(type, known));
}

std::vector<std::string> LayerRegistry::types() const {
  std::vector<std::string> names;
  names.reserve(factories_.size());
  for (const auto& [name, factory] : factories_) names.push_back(name);
  return names;
}

}  // namespace crema
