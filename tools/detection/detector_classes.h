#pragma once

#include <map>
#include <string>

namespace crema::tools {

using ClassNames = std::map<int, std::string>;

// Reads a label map, or a file with a name on each line. Lines are numbered from 1, or from 0 if
// the first names the background. An empty path gives no names.
ClassNames ReadDetectorClasses(const std::string& path);

}  // namespace crema::tools
