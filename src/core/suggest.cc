#include "core/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "core/check.h"

namespace crema {
namespace {

constexpr size_t kLongestName = 200;

// Levenshtein's distance, ignoring case.
size_t EditDistance(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (lower(c) != lower(b[j - 1]));
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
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
