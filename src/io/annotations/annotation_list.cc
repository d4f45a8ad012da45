#include "io/annotations/annotation_list.h"

#include <boost/algorithm/string/replace.hpp>
#include <climits>

#include "core/check.h"
#include "io/lists.h"
#include "io/text_file.h"

namespace crema {
namespace {

// Returns every way to split a line into two names.
std::vector<ListedPair> Readings(std::string_view line, int number) {
  constexpr std::string_view kSeparators = " \t,;";
  // A no-break space takes two bytes, so replacing it with two spaces preserves every offset.
  std::string spaced = boost::replace_all_copy(std::string(line), kNoBreakSpace, "  ");
  spaced.resize(spaced.find_last_not_of(kSeparators) + 1);
  std::vector<ListedPair> readings;
  const size_t begin = spaced.find_first_not_of(kSeparators);
  for (size_t gap = begin; (gap = spaced.find_first_of(kSeparators, gap)) != spaced.npos;) {
    const size_t second = spaced.find_first_not_of(kSeparators, gap);
    readings.push_back({std::string(Unquoted(line.substr(begin, gap - begin))),
                        std::string(Unquoted(line.substr(second, spaced.size() - second))),
                        number});
    gap = second;
  }
  return readings;
}

}  // namespace

std::vector<ListedPair> ReadAnnotationList(const std::string& path, const std::string& root) {
  std::vector<ListedPair> pairs;
  ForEachLine(ReadText(path, kMaxListBytes), path, [&](std::string_view line, int number) {
    if (line.find_first_not_of(" \t,;") == line.npos) return;  // A spreadsheet's empty row.
    const bool may_be_comment = Trimmed(line).starts_with('#');
    Require(line.size() < 2 * PATH_MAX, "the line is longer than two paths can be");
    const std::vector<ListedPair> readings = Readings(line, number);
    if (readings.size() == 1 && !may_be_comment) return pairs.push_back(readings[0]);
    for (const ListedPair& reading : readings) {
      if (IsListedFile(root, reading.image, path)) return pairs.push_back(reading);
    }
    if (may_be_comment) return;
    Require(!readings.empty(), "the line needs an image and its annotation file");
    // No split names an existing image. The code that opens the image will report that.
    const auto has_file = [&](const ListedPair& reading) {
      return IsListedFile(root, reading.annotations, path);
    };
    const auto found = std::ranges::find_if(readings, has_file);
    pairs.push_back(found != readings.end() ? *found : readings.back());
  });
  Require(!pairs.empty(), path, ": the list is empty");
  return pairs;
}

}  // namespace crema
