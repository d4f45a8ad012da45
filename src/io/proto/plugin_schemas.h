// A plugin's layers are read by the plugin's own schema. Its field numbers may clash with crema's,
// so messages pass between the two by the names of their fields.
#pragma once

#include <string>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace crema {

// A function that returns an empty LayerParameter of the plugin's schema.
using LayerSchema = const google::protobuf::Message& (*)();

// These share one registry for the whole process.
void AddLayerSchema(const std::string& type, LayerSchema schema);
bool HasLayerSchemas();
LayerSchema FindLayerSchema(const std::string& type);  // Null unless the type is a plugin's.

// Merges into `to` the fields that it has too. Returns the other fields, and those whose values do
// not fit, each as a path such as "loss_param.class_weighting".
std::vector<std::string> CopyByName(const google::protobuf::Message& from,
                                    google::protobuf::Message& to);

// Copies a plugin's LayerParameter into an empty one of crema's. Any field that does not fit
// entirely goes into plugin_settings, as text.
void PackPluginLayer(const google::protobuf::Message& own, google::protobuf::Message& layer);
// The inverse of PackPluginLayer. Throws if the plugin's schema lacks a field.
void UnpackPluginLayer(const google::protobuf::Message& layer, google::protobuf::Message& own);

}  // namespace crema
