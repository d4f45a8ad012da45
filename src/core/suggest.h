#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crema {

// Returns `; did you mean "x"?` for the known name nearest to `misspelt`, or "" if none is close.
std::string Suggestion(std::string_view misspelt, const std::vector<std::string>& known);

}  // namespace crema
