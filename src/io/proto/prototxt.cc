#include "io/proto/prototxt.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/suggest.h"
#include "io/files.h"
#include "io/proto/dialects.h"

namespace crema {
namespace {

namespace pb = google::protobuf;
using LocationTree = pb::TextFormat::ParseInfoTree;

// What web pages and word processors leave where a space was meant: no-break, en, em, thin,
// zero-width, narrow and ideographic spaces, a stray byte-order mark, and Latin-1's no-break space.
constexpr std::array<std::string_view, 9> kOddSpaces = {
    "\u00a0", "\u2002", "\u2003", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff", "\xa0"};

// Makes those spaces plain, and refuses other non-ASCII text, outside strings and comments.
std::string PlainSpaces(std::string_view text, const std::string& file) {
  std::string plain;
  char closer = 0;  // Of the string or comment that is open.
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (!closer && static_cast<unsigned char>(c) >= 0x80) {
      const std::string_view rest = text.substr(at);
      const auto* space =
          std::ranges::find_if(kOddSpaces, [&](auto s) { return rest.starts_with(s); });
      if (space == kOddSpaces.end()) {
        Fail(file, ':', std::ranges::count(plain, '\n') + 1,
             ": a character that is not ASCII, such as a curly quote or a long dash, stands "
             "outside a string");
      }
      plain += ' ';
      at += space->size() - 1;
      continue;
    }
    plain += c;
    if (c == '\n' || c == closer) {
      closer = 0;
    } else if (!closer) {
      closer = c == '#' ? '\n' : c == '"' || c == '\'' ? c : '\0';
    } else if (c == '\\' && closer != '\n' && at + 1 < text.size()) {
      plain += text[++at];
    }
  }
  return plain;
}

struct Mistake {
  int line;  // From 0; negative if it concerns the whole file.
  std::string message;
};

class FirstMistake final : public pb::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (!mistake) mistake = {line, message};
  }
  std::optional<Mistake> mistake;
};

std::vector<std::string> QuotedWords(const std::string& message) {
  std::vector<std::string> words;
  std::istringstream parts(message);
  for (std::string word; std::getline(parts, word, '"') && std::getline(parts, word, '"');) {
    words.push_back(word);
  }
  return words;
}

// Protobuf finds a wrong word only once it has read the next, which may be on a later line.
int LineOfWord(const std::string& text, int line, const std::string& word) {
  std::istringstream lines(text);
  int found = line;
  std::string content;
  for (int number = 0; number <= line && std::getline(lines, content); ++number) {
    if (content.substr(0, content.find('#')).find(word) != std::string::npos) found = number;
  }
  return found;
}

Mistake Explain(const Mistake& mistake, const std::string& text) {
  const std::string& message = mistake.message;
  const std::vector<std::string> words = QuotedWords(message);
  if (words.size() != 2) return mistake;
  if (message.starts_with("Message type") && message.find("has no field") != std::string::npos) {
    const auto* type = pb::DescriptorPool::generated_pool()->FindMessageTypeByName(words[0]);
    std::vector<std::string> fields;
    fields.reserve(type->field_count());
    for (int i = 0; i < type->field_count(); ++i) fields.push_back(type->field(i)->name());
    return {LineOfWord(text, mistake.line, words[1]),
            Text(type->name(), " has no field ", Quoted(words[1]), Suggestion(words[1], fields))};
  }
  const bool is_enum = message.starts_with("Unknown enumeration value");
  if (!is_enum && !message.starts_with("Invalid value for boolean")) return mistake;
  const std::string& value = words[is_enum ? 0 : 1];
  return {LineOfWord(text, mistake.line, value),
          Text(Quoted(value), " is not a value of ", words[is_enum ? 1 : 0])};
}

// The layer that the parser was inside when it stopped: the one whose end it has not recorded.
std::string UnfinishedLayer(const pb::Message& message, const LocationTree* tree) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (!tree || !field->message_type()) continue;
    const int last = field->is_repeated() ? reflection.FieldSize(message, field) - 1 : -1;
    if (tree->GetLocation(field, last).line >= 0) continue;
    const pb::Message& child = last < 0 ? reflection.GetMessage(message, field)
                                        : reflection.GetRepeatedMessage(message, field, last);
    if (!field->name().starts_with("layer")) {
      return UnfinishedLayer(child, tree->GetTreeForNested(field, last));
    }
    const std::string name =
        child.GetReflection()->GetString(child, child.GetDescriptor()->FindFieldByName("name"));
    return name.empty() ? "" : LayerSubject(name);
  }
  return "";
}

void AddChildren(const pb::Message& message, const LocationTree* tree, Origin& origin) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    // A list of numbers can be long, and its first line is enough.
    const bool is_list = field->is_repeated() && field->message_type();
    for (int i = 0; i < (is_list ? reflection.FieldSize(message, field) : 1); ++i) {
      const int index = field->is_repeated() ? i : -1;
      const int line = tree ? tree->GetLocation(field, index).line : -1;
      Origin child{origin.file, line < 0 ? origin.line : line + 1, field->name()};
      if (field->message_type()) {
        AddChildren(is_list ? reflection.GetRepeatedMessage(message, field, i)
                            : reflection.GetMessage(message, field),
                    tree ? tree->GetTreeForNested(field, index) : nullptr, child);
      }
      origin.children.push_back(std::move(child));
    }
  }
}

}  // namespace

Origin ParsePrototxt(const std::string& text, const std::string& file, pb::Message& message) {
  const std::string plain =
      StandardDialect(PlainSpaces(text, file), file, *message.GetDescriptor());
  FirstMistake errors;
  LocationTree locations;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.WriteLocationsTo(&locations);
  parser.SetRecursionLimit(kMaxPrototxtNesting);
  if (!parser.ParseFromString(plain, &message) || errors.mistake) {
    const Mistake mistake = Explain(errors.mistake.value_or(Mistake{-1, "cannot parse"}), plain);
    Fail(Origin{file, mistake.line + 1}.Where(), ": ", UnfinishedLayer(message, &locations),
         mistake.message);
  }
  Origin origin{file};
  AddChildren(message, &locations, origin);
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
