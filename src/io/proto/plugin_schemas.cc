#include "io/proto/plugin_schemas.h"

#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include <map>
#include <memory>
#include <mutex>

#include "core/check.h"
#include "io/plugins.h"
#include "io/proto/prototxt.h"

namespace crema {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

const char* const kPackedField = "plugin_settings";

struct Schemas {
  static Schemas& Get() {
    static auto& schemas = *new Schemas;
    return schemas;
  }

  std::mutex mutex;
  std::map<std::string, LayerSchema> of_type;
};

std::vector<const Field*> GivenFields(const pb::Message& message) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// Copies element `index` of a repeated field, or a singular field if `index` is -1. Returns the
// paths of the fields that could not be copied.
std::vector<std::string> CopyValue(const pb::Message& from, const Field& field, int index,
                                   pb::Message& to, const Field& twin) {
  if (!field.message_type()) {
    std::string text;
    pb::TextFormat::PrintFieldValueToString(from, &field, index, &text);
    return ParseScalar(text, twin, to) ? std::vector<std::string>() : std::vector{field.name()};
  }
  const pb::Reflection &source = *from.GetReflection(), &target = *to.GetReflection();
  const pb::Message& part =
      index < 0 ? source.GetMessage(from, &field) : source.GetRepeatedMessage(from, &field, index);
  pb::Message& copy =
      twin.is_repeated() ? *target.AddMessage(&to, &twin) : *target.MutableMessage(&to, &twin);
  // Blobs are copied in binary, because they are large and every fork stores them alike.
  if (field.message_type()->name() == "BlobProto" &&
      copy.MergeFromString(part.SerializePartialAsString()))
    return {};
  std::vector<std::string> lost = CopyByName(part, copy);
  for (std::string& path : lost) path.insert(0, field.name() + '.');
  return lost;
}

}  // namespace

void AddLayerSchema(const std::string& type, LayerSchema schema) {
  const std::lock_guard lock(Schemas::Get().mutex);
  Schemas::Get().of_type[type] = schema;
}

bool HasLayerSchemas() {
  LoadPluginsOfEnvironment();
  const std::lock_guard lock(Schemas::Get().mutex);
  return !Schemas::Get().of_type.empty();
}

LayerSchema FindLayerSchema(const std::string& type) {
  if (!HasLayerSchemas()) return nullptr;
  const std::lock_guard lock(Schemas::Get().mutex);
  const auto found = Schemas::Get().of_type.find(type);
  return found == Schemas::Get().of_type.end() ? nullptr : found->second;
}

std::vector<std::string> CopyByName(const pb::Message& from, pb::Message& to) {
  std::vector<std::string> lost;
  for (const Field* field : GivenFields(from)) {
    const Field* twin = to.GetDescriptor()->FindFieldByName(field->name());
    const int count = field->is_repeated() ? from.GetReflection()->FieldSize(from, field) : 1;
    if (!twin || !twin->message_type() != !field->message_type() ||
        (count > 1 && !twin->is_repeated())) {
      lost.push_back(field->name());
      continue;
    }
    for (int i = 0; i < count; ++i) {
      for (std::string& path : CopyValue(from, *field, field->is_repeated() ? i : -1, to, *twin))
        lost.push_back(std::move(path));
    }
  }
  return lost;
}

void PackPluginLayer(const pb::Message& own, pb::Message& layer) {
  const std::unique_ptr<pb::Message> rest(own.New());
  rest->CopyFrom(own);
  const std::vector<std::string> lost = CopyByName(own, layer);
  for (const Field* field : GivenFields(own)) {
    const auto is_inside = [&](const std::string& path) {
      return (path + '.').starts_with(field->name() + '.');
    };
    if (std::ranges::none_of(lost, is_inside)) {
      rest->GetReflection()->ClearField(rest.get(), field);
    } else if (const Field* twin = layer.GetDescriptor()->FindFieldByName(field->name())) {
      layer.GetReflection()->ClearField(&layer, twin);
    }
  }
  if (lost.empty()) return;
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  printer.PrintToString(*rest, &text);
  layer.GetReflection()->SetString(&layer, layer.GetDescriptor()->FindFieldByName(kPackedField),
                                   text);
}

void UnpackPluginLayer(const pb::Message& layer, pb::Message& own) {
  const Field* packed = layer.GetDescriptor()->FindFieldByName(kPackedField);
  ParsePrototxt(layer.GetReflection()->GetString(layer, packed), kPackedField, own);
  for (const std::string& path : CopyByName(layer, own))
    Require(path == kPackedField, path, " is not in the plugin's caffe.proto");
}

}  // namespace crema
