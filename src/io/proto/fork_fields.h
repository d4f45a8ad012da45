// The fields and layers of Caffe's forks that crema skips or refuses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crema {

struct ForkField {
  // Null unless a fork has a field with this name in this message, such as "SolverParameter".
  static const ForkField* Find(std::string_view message, std::string_view field);

  std::string_view message;  // Empty for any.
  std::string_view names;    // With a space before and after each.
  std::string_view fork;
  // A hint changes no number, so it is skipped, with this reason. Any other field is refused.
  std::string_view hint;
};

// Empty unless the type is that of a fork's layer that crema lacks.
std::string_view ForkOfMissingLayer(std::string_view type);

// A field, a value or a layer's type that a prototxt has and crema lacks.
struct Gap {
  std::string name;       // As a list shows it.
  std::string complaint;  // A whole message, from the file's name on.
  int line = 0;
  int layer_line = 0;     // Where its layer begins, if it is in one.
  bool is_layer = false;  // Whether adding a layer could fill it.
};

// Throws the first gap's complaint, followed by the names of the others.
[[noreturn]] void RefuseGaps(std::vector<Gap> gaps);

}  // namespace crema
