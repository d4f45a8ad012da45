#include "io/annotations/label_map.h"

#include "core/check.h"
#include "core/suggest.h"
#include "io/class_names.h"
#include "io/proto/prototxt.h"
#include "io/text_file.h"
#include "proto/annotation.pb.h"

namespace crema {

LabelMap LabelMap::Read(const std::string& path, bool is_strict) {
  proto::LabelMap message;
  const Origin origin = ParsePrototxt(ReadText(path), path, message);
  Require(!message.item().empty(), path, ": has no item");
  const std::vector<const Origin*> places = origin.Entries("item");
  LabelMap map;
  map.path_ = path;
  for (int i = 0; i < message.item_size(); ++i) {
    const proto::LabelMapItem& item = message.item(i);
    places[i]->WithErrorContext("", [&] {
      Require(item.has_name() && item.has_label(), "an item needs a name and a label");
      FieldInRange("label", item.label(), 0, 1 << 24);
      const bool is_new = map.labels_.insert_or_assign(ClassKey(item.name()), item.label()).second;
      RequireField(is_new || !is_strict, "name", Quoted(item.name()), " is given twice");
    });
    map.display_names_.try_emplace(item.label(),
                                   item.has_display_name() ? item.display_name() : item.name());
  }
  return map;
}

int LabelMap::LabelOf(const std::string& name) const {
  if (const auto found = labels_.find(ClassKey(name)); found != labels_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(labels_.size());
  for (const auto& [known, label] : labels_) names.push_back(known);
  Fail("the class ", Quoted(name), " is not in ", path_, Suggestion(name, names));
}

}  // namespace crema
