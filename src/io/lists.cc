#include "io/lists.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <filesystem>
#include <iterator>

#include "core/check.h"
#include "io/files.h"
#include "io/text_file.h"

namespace crema {

namespace fs = std::filesystem;

void ForEachLine(std::string_view text, const std::string& file,
                 const std::function<void(std::string_view, int)>& visit) {
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (Trimmed(line).empty()) continue;
    try {
      visit(line, static_cast<int>(number));
    } catch (const Error& error) {
      Fail(file, ':', number, ": ", error.what());
    }
  }
}

std::string_view Trimmed(std::string_view text) {
  for (size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view space : {std::string_view(" "), {"\t"}, kNoBreakSpace}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string_view Unquoted(std::string_view text) {
  const bool is_quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

std::vector<std::string> SplitAtCommas(const std::string& list) {
  std::vector<std::string> entries;
  boost::split(entries, list, [](char letter) { return letter == ','; });
  for (std::string& entry : entries) boost::trim_left(entry);
  if (entries.back().empty()) entries.pop_back();
  return entries;
}

std::string FindListed(const std::string& root, const std::string& name, const std::string& list) {
  std::error_code ignored;
  const auto find = [&](const std::string& file) {
    // Caffe joins the root and the name with no slash, so a root may also be a prefix of the name.
    const bool is_folder =
        !root.empty() && !root.ends_with('/') && !fs::exists(root + file, ignored);
    return ResolvePath(root + (is_folder ? "/" : "") + file, list);
  };
  std::string path = find(name);
  const auto may_be_respelled = [](unsigned char byte) { return byte == '\\' || byte >= 0x80; };
  if (std::ranges::none_of(name, may_be_respelled) || fs::exists(path, ignored)) return path;
  const std::string slashed = boost::replace_all_copy(name, "\\", "/");
  for (const std::string& spelling :
       {slashed, boost::replace_all_copy(slashed, kNoBreakSpace, " "),
        Normalized(slashed, NormalForm::kComposed), Normalized(slashed, NormalForm::kDecomposed)}) {
    if (std::string other = find(spelling); fs::exists(other, ignored)) return other;
  }
  return path;
}

bool IsListedFile(const std::string& root, const std::string& name, const std::string& list) {
  std::error_code ignored;
  const fs::file_status status = fs::status(FindListed(root, name, list), ignored);
  return fs::exists(status) && !fs::is_directory(status);
}

std::vector<std::string> ReadFileList(const std::string& path) {
  std::vector<std::string> names;
  const auto exists = [&](std::string_view name) {
    return IsListedFile("", std::string(name), path);
  };
  ForEachLine(ReadText(path, kMaxListBytes), path, [&](std::string_view line, int) {
    const std::string_view whole = Unquoted(Trimmed(line));
    std::istringstream text{std::string(Trimmed(line))};
    const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
    if (exists(whole) || exists(line)) {
      names.emplace_back(exists(whole) ? whole : line);
    } else if (!words.empty() && exists(Unquoted(words[0]))) {
      for (const std::string& word : words) names.emplace_back(Unquoted(word));
    } else if (!Trimmed(line).starts_with('#')) {
      names.emplace_back(whole);  // The code that opens it will report that it is missing.
    }
  });
  Require(!names.empty(), path, ": the list is empty");
  for (std::string& name : names) name = FindListed("", name, path);
  return names;
}

}  // namespace crema
