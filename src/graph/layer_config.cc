#include "graph/layer_config.h"

#include "core/check.h"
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

int LayerConfig::bottoms() const { return layer_.bottom_size(); }
int LayerConfig::tops() const { return layer_.top_size(); }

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

std::string LayerConfig::Resolve(const std::string& path) const { return ResolvePath(path, file_); }

const google::protobuf::Message& LayerConfig::Find(const google::protobuf::Descriptor* type) const {
  const google::protobuf::Descriptor& layer = *proto::LayerParameter::descriptor();
  for (int i = 0; i < layer.field_count(); ++i) {
    if (layer.field(i)->message_type() == type) {
      return proto::LayerParameter::GetReflection()->GetMessage(layer_, layer.field(i));
    }
  }
  Fail("a layer has no settings of type ", type->name());
}

}  // namespace crema
