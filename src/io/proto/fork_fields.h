// The fields and layers of Caffe's forks that crema skips or refuses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crema {

struct ForkField {
  // Returns the entry for a fork's field in a message such as "SolverParameter", or null.
  static const ForkField* Find(std::string_view message, std::string_view field);

  std::string_view message;  // Empty if the field may be in any message.
  std::string_view names;    // Field names, with a space before and after each.
  std::string_view fork;
  // A field that changes no result is a hint, which is skipped with this reason. If this is empty,
  // the field is refused.
  std::string_view hint;
};

// Returns the fork that has this layer type, if crema is known to lack it, and otherwise "".
std::string_view ForkOfMissingLayer(std::string_view type);

// A field, a value or a layer's type that a prototxt has and crema lacks.
struct Gap {
  std::string name;       // Its short name, for a list of gaps.
  std::string complaint;  // The whole error message, beginning with the file's name.
  int line = 0;
  int layer_line = 0;     // The first line of the enclosing layer, or 0.
  bool is_layer = false;  // Whether a plugin's layer could supply it.
};

// Throws the first gap's complaint, followed by the names of the others.
[[noreturn]] void RefuseGaps(std::vector<Gap> gaps);

}  // namespace crema
