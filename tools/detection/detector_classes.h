#pragma once

#include <map>
#include <string>

namespace crema::tools {

using ClassNames = std::map<int, std::string>;

// From a label map, or from a name on each line. Those count from 1, unless the first is the
// background. An empty path gives none.
ClassNames ReadDetectorClasses(const std::string& path);

}  // namespace crema::tools
