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

// For a net with that many classes. Lines that begin with # are names if the count needs them all.
std::vector<std::string> ReadClassNames(const std::string& path, int64_t classes);

// The text of a file that reads back as these names, which must hold no line ends.
std::string ClassNamesText(const std::vector<std::string>& names);

// Equal for names that differ only in Unicode normal form, or in no-break spaces for spaces.
std::string ClassKey(const std::string& name);

}  // namespace crema
