#pragma once

#include <map>
#include <string>

namespace crema {

// The names and numbers of a detector's classes, from a LabelMap in text form.
class LabelMap {
 public:
  // A repeated name is an error if `is_strict`. Otherwise its last label wins.
  static LabelMap Read(const std::string& path, bool is_strict = false);

  // Throws, with a spelling suggestion, if the map has no such name.
  int LabelOf(const std::string& name) const;
  bool Has(int label) const { return display_names_.contains(label); }
  const std::map<int, std::string>& display_names() const { return display_names_; }

 private:
  std::string path_;
  std::map<std::string, int> labels_;
  std::map<int, std::string> display_names_;
};

}  // namespace crema
