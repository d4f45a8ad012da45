#include "core/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "core/check.h"

namespace crema {
namespace {

constexpr size_t kLongestName = 200;

// Counts the insertions, deletions, substitutions and adjacent swaps that turn `a` into `b`,
// ignoring case.
size_t EditDistance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<size_t> row(b.size() + 1), last = row, before_last = row;
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j - 1] + !same(i, j), last[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && same(i - 1, j) && same(i, j - 1))
        row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string Suggestion(std::string_view misspelt, const std::vector<std::string>& known) {
  if (misspelt.size() > kLongestName) return "";
  size_t least = misspelt.size() / 3 + 1;
  const std::string* nearest = nullptr;
  for (const std::string& name : known) {
    if (const size_t distance = EditDistance(misspelt, name); distance < least) {
      least = distance;
      nearest = &name;
    }
  }
  return nearest ? Text("; did you mean ", Quoted(*nearest), "?") : "";
}

}  // namespace crema
