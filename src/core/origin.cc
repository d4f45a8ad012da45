#include "core/origin.h"

namespace crema {
namespace {

// A direct field wins over a nested one, so a solver's `type` is not confused with that of a layer
// inside it.
const Origin* Find(const Origin& origin, std::string_view name) {
  if (const auto entries = origin.Entries(name); !entries.empty()) return entries.front();
  for (const Origin& child : origin.children) {
    if (const Origin* found = Find(child, name)) return found;
  }
  return nullptr;
}

}  // namespace

std::vector<const Origin*> Origin::Entries(std::string_view name) const {
  std::vector<const Origin*> entries;
  for (const Origin& child : children) {
    if (child.field == name) entries.push_back(&child);
  }
  return entries;
}

std::string Origin::Where(std::string_view name) const {
  const Origin* found = Find(*this, name);
  const int number = found ? found->line : line;
  return number > 0 ? Text(file, ':', number) : file;
}

}  // namespace crema
