// Files with the name of a class on each line.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace crema {

// A line that begins with # is a comment unless is_class(line). Throws if there are no names.
std::vector<std::string> ReadClassNames(const std::string& path,
                                        const std::function<bool(const std::string&)>& is_class);

// Reads exactly `classes` names, or throws. Lines that begin with # count as names only if the file
// has exactly `classes` non-blank lines.
std::vector<std::string> ReadClassNames(const std::string& path, int64_t classes);

// Returns the text of a file that reads back as these names. They must hold no line breaks.
std::string ClassNamesText(const std::vector<std::string>& names);

// Returns a key for comparing names. It ignores the Unicode normal form, and treats a no-break
// space as a space.
std::string ClassKey(const std::string& name);

}  // namespace crema
