#include "core/speed_ups.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include "core/check.h"
#include "core/suggest.h"

namespace crema {

bool IsEnabled(SpeedUp speed_up) {
  const char* disabled = std::getenv("CREMA_DISABLE");
  if (!disabled) return true;
  // In the order of SpeedUp.
  const std::vector<std::string> names = {"fusion",      "views",        "graphs",
                                          "side_stream", "early_launch", "compiled_engines",
                                          "avx512",      "vnni",         "float_layers"};
  bool is_enabled = true;
  std::istringstream list(disabled);
  for (std::string name; std::getline(list, name, ',');) {
    Require(std::ranges::count(names, name) > 0, "CREMA_DISABLE: there is no speed-up ",
            Quoted(name), Suggestion(name, names));
    is_enabled &= name != names[static_cast<int>(speed_up)];
  }
  return is_enabled;
}

}  // namespace crema
