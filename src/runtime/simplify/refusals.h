#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/check.h"

namespace crema::simplify {

// Replaces control characters. Names come from a file, and must neither break a message's line nor
// send escape codes to the terminal.
inline std::string OnOneLine(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}
inline std::string Printable(const std::string& name) { return Quoted(OnOneLine(name)); }

// Collects everything that cannot be converted, so that one error can list it all.
class Refusals {
 public:
  // `kind` is an operator or a layer type, and `place` says where it occurs. `reason` may be empty.
  void Add(const std::string& kind, const std::string& place, const std::string& reason) {
    const auto found = std::ranges::find(entries_, kind, &Entry::kind);
    if (found == entries_.end()) return entries_.push_back({kind, place, reason});
    ++found->others;
  }

  // If anything was refused, throws a one-line error that begins with `complaint`.
  void RequireNone(std::string complaint) const {
    if (entries_.empty()) return;
    for (const Entry& entry : entries_) {
      complaint += Text(&entry == entries_.data() ? " " : "; ", entry.kind, " (", entry.place,
                        entry.reason.empty() ? "" : ": ", entry.reason,
                        entry.others > 0 ? Text(", and ", entry.others, " more") : "", ')');
    }
    Fail(OnOneLine(complaint));
  }

 private:
  struct Entry {
    std::string kind, place, reason;
    int others = 0;
  };
  std::vector<Entry> entries_;
};

}  // namespace crema::simplify
