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

// Calls visit(line, number) for each line that is not blank, and names `file` and the line in what
// that throws.
void ForEachLine(std::string_view text, const std::string& file,
                 const std::function<void(std::string_view, int)>& visit);

// Without the spaces, tabs and no-break spaces around it.
std::string_view Trimmed(std::string_view text);
// Without the double quotes around it.
std::string_view Unquoted(std::string_view text);

// The entries of "a, b,c", without the spaces before them.
std::vector<std::string> SplitAtCommas(const std::string& list);

// Where a listed file is: under `root`, from the working directory or else from the list's folder.
// The name may have backslashes for slashes, no-break spaces for spaces, or another normal form.
std::string FindListed(const std::string& root, const std::string& name, const std::string& list);
// Whether FindListed finds something that is not a folder.
bool IsListedFile(const std::string& root, const std::string& name, const std::string& list);

// The paths of the files that a list names, one or several on each line. Throws if there are none.
std::vector<std::string> ReadFileList(const std::string& path);

}  // namespace crema
