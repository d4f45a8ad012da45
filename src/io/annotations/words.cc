#include "io/annotations/words.h"

#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <cmath>

#include "io/lists.h"
#include "io/text_file.h"

namespace crema {

void ForEachRowOfWords(const std::string& path,
                       const std::function<void(const std::vector<std::string>&, int)>& visit) {
  constexpr std::string_view kSeparators = " \t,;";
  const std::string text =
      boost::replace_all_copy(ReadText(path, kMaxListBytes), kNoBreakSpace, " ");
  ForEachLine(text, path, [&](std::string_view line, int number) {
    if (Trimmed(line).starts_with('#')) return;
    std::vector<std::string> words;
    for (size_t at = 0; (at = line.find_first_not_of(kSeparators, at)) != line.npos;) {
      const size_t closer = line[at] == '"' ? line.find('"', at + 1) : line.npos;
      const size_t end = closer != line.npos ? closer + 1 : line.find_first_of(kSeparators, at);
      words.emplace_back(Unquoted(line.substr(at, end - at)));
      at = end;
    }
    if (!words.empty()) visit(words, number);
  });
}

double ParseNumber(std::string_view text) {
  const std::string_view digits = Trimmed(text);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data() + digits.starts_with('+'),
                                            digits.data() + digits.size(), value);
  Require(error == std::errc() && end == digits.data() + digits.size() && std::isfinite(value),
          Quoted(digits), " is not a number");
  return value;
}

}  // namespace crema
