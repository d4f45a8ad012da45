#include "io/image_list.h"

#include <glog/logging.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <climits>
#include <cmath>
#include <optional>

#include "core/check.h"
#include "io/lists.h"
#include "io/text_file.h"

namespace crema {
namespace {

constexpr std::string_view kSeparators = " \t,;";

std::optional<double> Number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  return error == std::errc() && end == word.end() && std::isfinite(value) ? std::optional(value)
                                                                           : std::nullopt;
}

// One line of a list. Any count of its trailing numbers may be labels, since a name may itself end
// in a number.
class ListLine {
 public:
  explicit ListLine(std::string_view text) : text_(text) {
    // A no-break space takes two bytes, so replacing it with two spaces preserves every offset.
    const std::string spaced = boost::replace_all_copy(std::string(text), kNoBreakSpace, "  ");
    // Skips separators at both ends, which spreadsheets write for empty cells.
    begin_ = std::min(spaced.find_first_not_of(kSeparators), spaced.size());
    std::string_view rest = std::string_view(spaced).substr(begin_);
    rest = rest.substr(0, rest.find_last_not_of(kSeparators) + 1);
    name_ends_.push_back({begin_ + rest.size(), text.size()});
    for (std::optional<std::string_view> separator;;) {
      const size_t gap_end = rest.find_last_of(kSeparators) + 1;
      if (gap_end == 0) break;
      const std::string_view word = rest.substr(gap_end);
      const std::optional<double> number = Number(Unquoted(word));
      if (!number) {
        if (!separator) last_word_ = word;
        break;
      }
      const size_t gap_begin = rest.find_last_not_of(kSeparators, gap_end - 1) + 1;
      const std::string_view gap = Trimmed(rest.substr(gap_begin, gap_end - gap_begin));
      mixes_separators_ = separator.value_or(gap) != gap;
      if (mixes_separators_) break;
      separator = gap;
      numbers_.push_back(*number);
      name_ends_.push_back({begin_ + gap_begin, begin_ + gap_end - 1});
      rest = rest.substr(0, gap_begin);
    }
  }

  bool is_blank() const { return begin_ == text_.size(); }
  bool may_be_comment() const { return text_[begin_] == '#'; }
  size_t numbers() const { return numbers_.size(); }

  // The name, if the last `labels` numbers are labels, without the spaces and quotes around it.
  std::string_view TidyName(size_t labels) const {
    return Unquoted(text_.substr(begin_, name_ends_[labels].tidy - begin_));
  }
  // The name as Caffe reads it: everything up to the last separator character before the labels.
  std::string_view ExactName(size_t labels) const {
    return text_.substr(0, name_ends_[labels].exact);
  }
  std::vector<double> Labels(size_t count) const {
    return {numbers_.rend() - static_cast<ptrdiff_t>(count), numbers_.rend()};
  }

  // Whether the line is just a name and that many labels, so that no other reading need be tried.
  bool IsPlain(size_t labels) const {
    return !may_be_comment() && !mixes_separators_ && numbers() == labels &&
           TidyName(labels) == ExactName(labels);
  }

  void RequireLabels() const {
    Require(last_word_.empty(), "the line ends in ", Quoted(last_word_),
            ", but a label must be a number, and no file has the whole line as its name");
    Require(!mixes_separators_, "the line mixes separators; a decimal is written with a point");
  }

 private:
  struct NameEnd {
    size_t tidy, exact;
  };

  std::string_view text_;
  size_t begin_;
  std::vector<double> numbers_;     // The trailing numbers, from right to left.
  std::vector<NameEnd> name_ends_;  // Indexed by the number of labels.
  std::string last_word_;           // Set if the last of several words is not a number.
  bool mixes_separators_ = false;
};

// Returns the split of the line whose name is an existing file. It tries the expected number of
// labels first, and then the others.
std::optional<ListedImage> FindReading(const ListLine& line, size_t expected,
                                       const std::string& root, const std::string& list) {
  const auto read = [&](size_t labels) -> std::optional<ListedImage> {
    if (labels > line.numbers()) return {};
    for (const std::string_view name : {line.ExactName(labels), line.TidyName(labels)}) {
      if (name.size() < PATH_MAX && IsListedFile(root, std::string(name), list))
        return ListedImage{std::string(name), line.Labels(labels)};
    }
    return {};
  };
  std::optional<ListedImage> image = read(expected);
  for (size_t labels = 0; !image && labels <= line.numbers(); ++labels) image = read(labels);
  return image;
}

}  // namespace

std::vector<ListedImage> ReadImageList(const std::string& path, const std::string& root) {
  std::vector<ListedImage> images;
  ForEachLine(ReadText(path, kMaxListBytes), path, [&](std::string_view text, int number) {
    const ListLine line(text);
    if (line.is_blank()) return;
    const bool is_first = images.empty();
    const size_t expected = is_first ? 1 : images[0].labels.size();
    // Plain lines are not checked on disk, because a list may have millions of them.
    std::optional<ListedImage> image;
    if (is_first || !line.IsPlain(expected)) image = FindReading(line, expected, root, path);
    if (!image) {
      if (line.may_be_comment()) return;
      const size_t labels = expected == 0 ? 0 : line.numbers();
      if (expected > 0) line.RequireLabels();
      image = {std::string(line.TidyName(labels)), line.Labels(labels)};
    }
    image->line = number;
    images.push_back(std::move(*image));
    Require(images.back().labels.size() == images[0].labels.size(), "the line has ",
            images.back().labels.size(), " labels, but line ", images[0].line, " has ",
            images[0].labels.size());
  });
  Require(!images.empty(), path, ": the list is empty");
  if (images[0].labels.empty()) {
    LOG(WARNING) << path << ": has no labels, so every image gets the label 0";
    for (ListedImage& image : images) image.labels = {0};
  }
  return images;
}

}  // namespace crema
