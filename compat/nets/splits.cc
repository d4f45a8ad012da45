#include "compat/nets/splits.h"

#include <map>

#include "caffe/util/insert_splits.hpp"
#include "compat/messages.h"

namespace caffe::detail {
namespace {

using crema::Origin;
using crema::proto::LayerParameter;

struct Declared {
  LayerParameter layer;
  Origin origin;
  std::vector<std::vector<std::string*>> readers;  // For each top, the bottoms that read it.
};

std::vector<Declared> SelectedLayers(const crema::NetDefinition& definition) {
  const crema::proto::NetParameter& net = definition.message;
  const std::vector<const Origin*> origins = definition.origin.Entries("layer");
  std::vector<Declared> layers;
  for (int i = 0; i < net.layer_size(); ++i) {
    const Origin origin = i < std::ssize(origins)
                              ? *origins[i]
                              : Origin{definition.origin.file, definition.origin.line, "layer"};
    const LayerParameter& layer = net.layer(i);
    if (origin.WithErrorContext(crema::LayerSubject(layer.name()),
                                [&] { return crema::IsSelected(layer, net.state()); }))
      layers.push_back({layer, origin});
  }
  return layers;
}

}  // namespace

crema::NetDefinition WithSplits(const crema::NetDefinition& definition) {
  std::vector<Declared> layers = SelectedLayers(definition);
  std::map<std::string, std::vector<std::string*>*> latest;
  for (Declared& declared : layers) {
    for (std::string& bottom : *declared.layer.mutable_bottom()) {
      if (latest.contains(bottom)) latest[bottom]->push_back(&bottom);
    }
    declared.readers.resize(declared.layer.top_size());
    for (int top = 0; top < declared.layer.top_size(); ++top)
      latest[declared.layer.top(top)] = &declared.readers[top];
  }

  crema::NetDefinition result = definition;
  result.message.clear_layer();
  std::erase_if(result.origin.children, [](const Origin& child) { return child.field == "layer"; });
  for (Declared& declared : layers) {
    const LayerParameter& layer = *result.message.add_layer() = declared.layer;
    result.origin.children.push_back(declared.origin);
    for (int top = 0; top < layer.top_size(); ++top) {
      if (declared.readers[top].size() < 2) continue;
      LayerParameter& split = *result.message.add_layer();
      result.origin.children.push_back({declared.origin.file, declared.origin.line, "layer"});
      split.set_name(crema::Text(layer.top(top), '_', layer.name(), '_', top, "_split"));
      split.set_type("Split");
      split.add_bottom(layer.top(top));
      for (std::string* bottom : declared.readers[top])
        split.add_top(*bottom = crema::Text(split.name(), '_', split.top_size()));
    }
  }
  return result;
}

}  // namespace caffe::detail

void caffe::InsertSplits(const NetParameter& param, NetParameter* with_splits) {
  const auto definition = crema::NetDefinition::From(
      detail::Converted<crema::proto::NetParameter>(param), {"NetParameter"});
  detail::Convert(detail::WithSplits(definition).message, *with_splits);
}
