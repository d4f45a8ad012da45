// Helpers for the readers of SSD's text files.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/check.h"

namespace crema {

// Calls visit(words, line number) for each line that has words, and adds the file and line to any
// Error. Spaces, tabs, commas and semicolons separate words, except inside double quotes. A line
// that begins with # is a comment.
void ForEachRowOfWords(const std::string& path,
                       const std::function<void(const std::vector<std::string>&, int)>& visit);

// Parses a finite number, which may have spaces around it. Throws for any other text.
double ParseNumber(std::string_view text);

}  // namespace crema
