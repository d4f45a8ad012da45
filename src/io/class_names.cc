#include "io/class_names.h"

#include <boost/algorithm/string/replace.hpp>

#include "core/check.h"
#include "io/lists.h"
#include "io/text_file.h"

namespace crema {
namespace {

struct Entry {
  std::string name;
  bool may_be_comment;
};

std::vector<Entry> ReadEntries(const std::string& path) {
  std::vector<Entry> entries;
  ForEachLine(ReadText(path, kMaxListBytes), path, [&](std::string_view line, int) {
    line = Trimmed(line);
    entries.push_back({boost::replace_all_copy(std::string(Unquoted(line)), kNoBreakSpace, " "),
                       line.starts_with('#')});
  });
  return entries;
}

std::vector<std::string> NamesOf(const std::vector<Entry>& entries, const std::string& path,
                                 const std::function<bool(const std::string&)>& is_class) {
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (!entry.may_be_comment || is_class(entry.name)) names.push_back(entry.name);
  }
  Require(!names.empty(), path, ": the list is empty");
  return names;
}

}  // namespace

std::vector<std::string> ReadClassNames(const std::string& path,
                                        const std::function<bool(const std::string&)>& is_class) {
  return NamesOf(ReadEntries(path), path, is_class);
}

std::vector<std::string> ReadClassNames(const std::string& path, int64_t classes) {
  const std::vector<Entry> entries = ReadEntries(path);
  std::vector<std::string> names =
      NamesOf(entries, path, [&](const std::string&) { return std::ssize(entries) == classes; });
  Require(std::ssize(names) == classes, path, ": names ", names.size(),
          " classes, but the net has ", classes);
  return names;
}

std::string ClassNamesText(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) {
    const bool is_plain =
        !name.empty() && !name.starts_with('#') && Unquoted(Trimmed(name)) == name;
    text += (is_plain ? name : Quoted(name)) + '\n';
  }
  return text;
}

std::string ClassKey(const std::string& name) {
  return Normalized(boost::replace_all_copy(name, kNoBreakSpace, " "), NormalForm::kComposed);
}

}  // namespace crema
