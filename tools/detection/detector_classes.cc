#include "tools/detection/detector_classes.h"

#include "io/annotations/label_map.h"
#include "io/class_names.h"
#include "io/text_file.h"

namespace crema::tools {

ClassNames ReadDetectorClasses(const std::string& path) {
  if (path.empty()) return {};
  const std::string text = ReadText(path);
  if (text.find("item") != text.npos && text.find_first_of("{<") != text.npos)
    return LabelMap::Read(path).display_names();
  const std::vector<std::string> lines = ReadClassNames(path, [](const auto&) { return false; });
  int label =
      lines[0].find("background") != lines[0].npos || lines[0] == "none_of_the_above" ? 0 : 1;
  ClassNames names;
  for (const std::string& line : lines) names[label++] = line;
  return names;
}

}  // namespace crema::tools
