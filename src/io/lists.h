// Text files with an entry on each line. A line that begins with # is a comment, unless it names
// something that exists.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace crema {

inline constexpr size_t kMaxListBytes = INT32_MAX;
inline constexpr std::string_view kNoBreakSpace = "\u00a0";

// Calls visit(line, number) for each line that is not blank, and adds `file` and the line number to
// any Error that it throws.
void ForEachLine(std::string_view text, const std::string& file,
                 const std::function<void(std::string_view, int)>& visit);

// Strips spaces, tabs and no-break spaces from both ends.
std::string_view Trimmed(std::string_view text);
// Strips a pair of enclosing double quotes, if there is one.
std::string_view Unquoted(std::string_view text);

// Splits a list such as "a, b,c", and drops the spaces before each entry.
std::vector<std::string> SplitAtCommas(const std::string& list);

// Returns the path of a file that `list` names. It looks under `root`, from the working directory
// and then from the list's folder. The name may have backslashes for slashes, no-break spaces for
// spaces, or another Unicode normal form.
std::string FindListed(const std::string& root, const std::string& name, const std::string& list);
// Whether FindListed finds something that is not a folder.
bool IsListedFile(const std::string& root, const std::string& name, const std::string& list);

// Returns the paths of the files that a list names, one or several on each line. Throws if there
// are none.
std::vector<std::string> ReadFileList(const std::string& path);

}  // namespace crema
