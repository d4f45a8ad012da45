#include "graph/layer_config.h"

#include <glog/logging.h>

#include <algorithm>

#include "core/origin.h"
#include "io/files.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

void RequireCount(const std::string& type, std::string_view noun, int count, int least, int most) {
  if (count >= least && count <= most) return;
  const std::string range = least == most               ? Text(least)
                            : most == LayerConfig::kAny ? Text(least, " or more")
                                                        : Text(least, " to ", most);
  Fail(type, " takes ", range, ' ', noun, range == "1" ? "" : "s", ", not ", count);
}

}  // namespace

const std::string& LayerConfig::name() const { return layer_.name(); }
int LayerConfig::bottoms() const { return layer_.bottom_size(); }
int LayerConfig::tops() const { return layer_.top_size(); }

std::vector<std::string> LayerConfig::top_names() const {
  return {layer_.top().begin(), layer_.top().end()};
}

void LayerConfig::RequireBottoms(int least, int most) const {
  RequireCount(layer_.type(), "bottom", bottoms(), least, most);
}

void LayerConfig::RequireTops(int least, int most) const {
  RequireCount(layer_.type(), "top", tops(), least, most);
}

void LayerConfig::RequireOneToOne() const {
  RequireBottoms(1, 1);
  RequireTops(1, 1);
}

std::string LayerConfig::Resolve(const std::string& path) const {
  NoteOutsideNeed();
  return ResolvePath(path, origin_.file);
}

void LayerConfig::Warn(std::string_view field, std::string_view message) const {
  LOG_IF(WARNING, warns_) << origin_.Where(field) << ": " << LayerSubject(layer_.name()) << field
                          << ' ' << message;
}

void LayerConfig::WarnIgnored(std::string_view field) const {
  Warn(field, Text("has no effect on this ", layer_.type(), " layer"));
}

void LayerConfig::WarnOfUnreadSettings() const {
  if (reads_message_) return;
  std::vector<const google::protobuf::FieldDescriptor*> given;
  proto::LayerParameter::GetReflection()->ListFields(layer_, &given);
  for (const google::protobuf::FieldDescriptor* field : given) {
    if (field->name().ends_with("_param") &&
        std::ranges::count(read_, field->message_type()) == 0) {
      WarnIgnored(field->name());
    }
  }
}

const google::protobuf::Message& LayerConfig::Find(const google::protobuf::Descriptor* type) const {
  read_.push_back(type);
  const google::protobuf::Descriptor& layer = *proto::LayerParameter::descriptor();
  for (int i = 0; i < layer.field_count(); ++i) {
    if (layer.field(i)->message_type() == type) {
      return proto::LayerParameter::GetReflection()->GetMessage(layer_, layer.field(i));
    }
  }
  Fail("a layer has no settings of type ", type->name());
}

}  // namespace crema
