// A plugin's layers are read by the plugin's own schema. Its field numbers may clash with crema's,
// so messages pass between the two by the names of their fields.
#pragma once

#include <string>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace crema {

// Gives an empty LayerParameter.
using LayerSchema = const google::protobuf::Message& (*)();

// For the whole process.
void AddLayerSchema(const std::string& type, LayerSchema schema);
bool HasLayerSchemas();
LayerSchema FindLayerSchema(const std::string& type);  // Null unless the type is a plugin's.

// Merges in the fields that `to` has too. It returns the others, and those whose values do not fit,
// each as a path such as "loss_param.class_weighting".
std::vector<std::string> CopyByName(const google::protobuf::Message& from,
                                    google::protobuf::Message& to);

// From a plugin's LayerParameter to an empty one of crema's. The fields that do not fit whole go
// into plugin_settings, as text.
void PackPluginLayer(const google::protobuf::Message& own, google::protobuf::Message& layer);
// And back. It throws if the plugin's schema lacks a field.
void UnpackPluginLayer(const google::protobuf::Message& layer, google::protobuf::Message& own);

}  // namespace crema
