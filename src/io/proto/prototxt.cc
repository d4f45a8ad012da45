#include "io/proto/prototxt.h"

#include <glog/logging.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "core/suggest.h"
#include "io/files.h"
#include "io/proto/plugin_schemas.h"
#include "io/proto/scanner.h"

namespace crema {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

constexpr int kMaxNesting = 32;
constexpr size_t kMaxGaps = 20000;

std::string_view WhatFits(const Field& field) {
  if (field.type() == Field::TYPE_UINT32)
    return ", which takes a whole number from 0 to 4294967295";
  if (field.type() == Field::TYPE_BOOL) return ", which takes true or false";
  if (field.type() == Field::TYPE_ENUM) return "";
  const bool is_real = field.type() == Field::TYPE_FLOAT || field.type() == Field::TYPE_DOUBLE;
  return is_real ? ", which takes a number" : ", which takes a whole number";
}

// Fills a message and its Origin in one reading. Protobuf's own parser would refuse what Caffe's
// forks allow: bare strings, Windows paths, and the fields of fork_fields.h.
class Reader {
 public:
  Reader(std::string_view text, const std::string& file, std::vector<Gap>& gaps)
      : in_(text, file), file_(file), gaps_(gaps) {}

  Origin Read(pb::Message& message) {
    Origin origin{file_};
    ReadFields(&message, origin, 0);
    if (in_.Peek()) Refuse(Next(), " closes nothing");
    return origin;
  }

 private:
  // A field that is being read. If `field` is null, its values are skipped.
  struct Target {
    pb::Message* message;
    const Field* field;
    std::string name;
    int line;
    const ForkField* foreign;
  };

  // Reads fields up to the end of a message. `message` is null inside a skipped field.
  void ReadFields(pb::Message* message, Origin& origin, int depth) {
    if (depth > kMaxNesting) Refuse("messages are nested past the limit of ", kMaxNesting);
    while (in_.Peek() && !in_.IsAt("}>")) {
      const Target target = ReadName(message);
      ReadValues(target, origin, depth);
      in_.Accept(",;");
      if (target.foreign && !target.field) NoteHint(target);
      if (target.field && target.name.starts_with("layer")) layer_.clear();
      if (IsLayer(target)) layer_line_ = 0;
    }
    // Origin::Where takes the first field with a given name. Sorting by field number makes its
    // choice independent of the order in the file.
    if (!message) return;
    std::ranges::stable_sort(origin.children, {}, [&](const Origin& child) {
      return message->GetDescriptor()->FindFieldByName(child.field)->number();
    });
  }

  Target ReadName(pb::Message* message) {
    Target target{message, nullptr, std::string(in_.Word(":")), in_.line(), nullptr};
    if (target.name.empty()) Refuse("expected a field's name, but found ", Next());
    if (!message) return target;
    const pb::Descriptor& type = *message->GetDescriptor();
    target.field = type.FindFieldByName(target.name);
    // A plugin's schema is in a package of its own, and the plugin implements its fields.
    if (!type.file()->package().starts_with("caffe."))
      target.foreign = ForkField::Find(type.name(), target.name);
    if (IsLayer(target)) layer_line_ = target.line;
    if (target.foreign ? !target.foreign->hint.empty() : target.field != nullptr) return target;
    if (target.foreign) {
      AddGap(target, target.name, FromFork(target.name, target.foreign->fork));
    } else {
      // Only the first gap's suggestion is shown, so later gaps need no candidate names.
      std::vector<std::string> names(gaps_.empty() ? type.field_count() : 0);
      for (int i = 0; i < std::ssize(names); ++i) names[i] = type.field(i)->name();
      AddGap(
          target, target.name,
          Text(type.name(), " has no field ", Quoted(target.name), Suggestion(target.name, names)));
    }
    return {message, nullptr, target.name, target.line, nullptr};
  }

  static bool IsLayer(const Target& target) {
    return target.field && target.field->containing_type()->name() == "NetParameter" &&
           target.name.starts_with("layer");
  }

  void ReadValues(Target target, Origin& origin, int depth) {
    const Field* field = target.field;
    if (field && !field->is_repeated() &&
        target.message->GetReflection()->HasField(*target.message, field))
      Refuse(target.name, " is given twice");
    if (!in_.Accept(":") && field && !field->message_type())
      Refuse("expected \":\" after ", target.name, ", but found ", Next());
    if (!in_.Accept("[")) return ReadValue(target, origin, depth);
    const bool takes_first = field && !field->is_repeated();
    if (takes_first && target.name != "device_id")
      Refuse(target.name, " takes one value, not a list");
    if (takes_first) Note(target, "is a list, of which the first counts; --gpu takes several");
    if (in_.Accept("]")) return;
    do {
      ReadValue(target, origin, depth);
      if (takes_first) target.field = nullptr;
    } while (in_.Accept(","));
    if (!in_.Accept("]")) Refuse("expected \",\" or \"]\", but found ", Next());
  }

  void ReadValue(const Target& target, Origin& origin, int depth) {
    if (target.field ? target.field->message_type() != nullptr : in_.IsAt("{<"))
      return ReadMessage(target, origin, depth);
    const bool is_quoted = in_.IsAt("\"'");
    const int line = in_.line();
    const std::string value = is_quoted ? ReadStrings() : ReadBareValue(target);
    if (target.field) Store(target, value, is_quoted, line, origin);
  }

  void ReadMessage(const Target& target, Origin& origin, int depth) {
    const char* closer = in_.IsAt("<") ? ">" : "}";
    if (!in_.Accept("{<")) Refuse("expected \"{\" after ", target.name, ", but found ", Next());
    pb::Message* child = nullptr;
    if (const Field* field = target.field) {
      const pb::Reflection& reflection = *target.message->GetReflection();
      child = field->is_repeated() ? reflection.AddMessage(target.message, field)
                                   : reflection.MutableMessage(target.message, field);
    }
    Origin place{file_, target.line, target.name};
    if (const LayerSchema schema = child ? PluginSchemaOf(*child, depth + 1) : nullptr) {
      const std::unique_ptr<pb::Message> own(schema().New());
      ReadFields(own.get(), place, depth + 1);
      PackPluginLayer(*own, *child);
    } else {
      ReadFields(child, place, depth + 1);
    }
    if (!in_.Accept(closer)) {
      Refuse("expected ", Quoted(closer), " to close the ", target.name, " of line ", target.line,
             ", but found ", Next());
    }
    if (!child) return;
    const pb::Descriptor& type = *child->GetDescriptor();
    for (int i = 0; i < type.field_count(); ++i) {
      if (type.field(i)->is_required() && !child->GetReflection()->HasField(*child, type.field(i)))
        RefuseAt(target.line, target.name, " is missing its ", type.field(i)->name());
    }
    origin.children.push_back(std::move(place));
  }

  // Looks ahead for the type of the layer that has just been opened, if `message` is one.
  LayerSchema PluginSchemaOf(const pb::Message& message, int depth) const {
    if (!message.GetDescriptor()->FindFieldByName("plugin_settings") || !HasLayerSchemas())
      return nullptr;
    Reader ahead = *this;
    for (Origin unused; ahead.in_.Peek() && !ahead.in_.IsAt("}>"); ahead.in_.Accept(",;")) {
      const Target target = ahead.ReadName(nullptr);
      if (target.name == "type" && ahead.in_.Accept(":"))
        return FindLayerSchema(ahead.in_.IsAt("\"'") ? ahead.ReadStrings()
                                                     : ahead.ReadBareValue(target));
      ahead.ReadValues(target, unused, depth);
    }
    return nullptr;
  }

  // Adjacent strings are concatenated.
  std::string ReadStrings() {
    std::string value;
    while (in_.IsAt("\"'")) {
      if (!in_.AppendString(value)) Refuse("a string has no closing quote on its line");
    }
    return value;
  }

  std::string ReadBareValue(const Target& target) {
    std::string word(in_.Word());
    if (word == "-") word += in_.Word();
    if (word.empty() || word.ends_with(':'))
      RefuseAt(target.line, target.name, " has no value before ",
               word.empty() ? Next() : Quoted(word));
    return word;
  }

  void Store(const Target& target, const std::string& value, bool is_quoted, int line,
             Origin& origin) {
    const Field& field = *target.field;
    pb::Message& message = *target.message;
    const pb::Reflection& reflection = *message.GetReflection();
    if (target.foreign && field.enum_type() &&
        (value == "MKL2017" || value == "MKLDNN" || value == "DEPTHWISE"))
      return NoteHint(target);
    if (field.enum_type() && !is_quoted && std::isalpha(static_cast<unsigned char>(value[0])) &&
        !field.enum_type()->FindValueByName(value)) {
      return AddGap(target, Text(target.name, ' ', value),
                    value == "IMAGEDB" ? FromFork("backend IMAGEDB", "MyCaffe")
                                       : Text(Quoted(value), " is not a value of ", target.name));
    }

    // A repeated field can be long, so only its first value gets an Origin.
    if (!field.is_repeated() || reflection.FieldSize(message, &field) == 0)
      origin.children.push_back({file_, target.line, target.name});
    if (field.cpp_type() == Field::CPPTYPE_STRING) {
      field.is_repeated() ? reflection.AddString(&message, &field, value)
                          : reflection.SetString(&message, &field, value);
      if (target.name == "name" && field.containing_type()->name().ends_with("LayerParameter"))
        layer_ = value;
    } else if (is_quoted) {
      RefuseAt(line, target.name, " takes its value without quotes");
    } else if (!ParseScalar(value, field, message)) {
      RefuseAt(line, Quoted(value), " is not a value of ", target.name, WhatFits(field));
    }
  }

  // Describes the next token for an error message. It may consume the token, so parsing must stop.
  std::string Next() {
    if (!in_.Peek()) return "the end of the file";
    const std::string_view word = in_.Word();
    return Quoted(word.empty() ? std::string(1, in_.Peek()) : word);
  }

  std::string Place(int line) const {
    return Text(file_, ':', line, ": ", layer_.empty() ? "" : LayerSubject(layer_));
  }

  // Warns only once for each field, since every layer of a net may have it.
  void Note(const Target& target, const std::string& text) {
    LOG_IF(WARNING, noted_.insert(target.name).second)
        << Place(target.line) << target.name << ' ' << text;
  }
  void NoteHint(const Target& target) {
    Note(target,
         Text("is a hint of ", target.foreign->fork, ", and is skipped: ", target.foreign->hint));
  }

  [[noreturn]] void RefuseAt(int line, const auto&... parts) const { Fail(Place(line), parts...); }
  [[noreturn]] void Refuse(const auto&... parts) const { RefuseAt(in_.line(), parts...); }

  static std::string FromFork(const std::string& name, std::string_view fork) {
    return Text(name, " is from ", fork,
                "; it would change the results, and crema does not implement it");
  }
  // Records a gap without throwing, so that one error can list all the gaps.
  void AddGap(const Target& target, const std::string& name, const std::string& complaint) {
    const bool is_layer = target.message->GetDescriptor()->name().ends_with("LayerParameter") &&
                          (target.name == "type" || target.name.ends_with("_param"));
    gaps_.push_back({name, Place(target.line) + complaint, target.line, layer_line_, is_layer});
    Require(gaps_.size() <= kMaxGaps, "the file has too many unknown fields");
  }

  Scanner in_;
  const std::string& file_;
  std::vector<Gap>& gaps_;
  std::string layer_;  // The name of the layer that is being read.
  int layer_line_ = 0;
  std::set<std::string> noted_;
};

}  // namespace

bool ParseScalar(const std::string& word, const Field& field, pb::Message& message) {
  struct Mistakes final : pb::io::ErrorCollector {
    void AddError(int /*line*/, int /*column*/, const std::string& /*text*/) override {
      any = true;
    }
    bool any = false;
  } mistakes;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&mistakes);
  return parser.ParseFieldValueFromString(word, &field, &message) && !mistakes.any;
}

Origin ParsePrototxt(const std::string& text, const std::string& file, pb::Message& message,
                     std::vector<Gap>* gaps) {
  message.Clear();
  std::vector<Gap> found;
  Origin origin;
  try {
    origin = Reader(text, file, found).Read(message);
  } catch (const Error&) {
    // An error after a gap may only be its consequence, or the file may not be a prototxt at all,
    // so the first gap is reported instead.
    if (found.empty()) throw;
    RefuseGaps({found[0]});
  }
  if (!gaps && !found.empty()) RefuseGaps(found);
  if (gaps) *gaps = std::move(found);
  return origin;
}

void WritePrototxt(const std::string& path, const pb::Message& message) {
  pb::TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  ReplaceFile(path, [&](int descriptor) {
    pb::io::FileOutputStream file(descriptor);
    return printer.Print(message, &file) && file.Flush();
  });
}

}  // namespace crema
