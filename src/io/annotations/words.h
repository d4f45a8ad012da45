// What the readers of SSD's text files share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/check.h"

namespace crema {

// Calls visit(words, line's number) for each line that has any, and names the file and the line in
// what that throws. Spaces, tabs, commas and semicolons part the words, except in double quotes.
// A line that begins with # is a comment.
void ForEachRowOfWords(const std::string& path,
                       const std::function<void(const std::vector<std::string>&, int)>& visit);

// It throws unless the text is a finite number, perhaps with spaces around it.
double ParseNumber(std::string_view text);

}  // namespace crema
