// Reads the curves out of a training log: crema's, or that of any version of Caffe.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace crema {

struct Curve {
  enum class Kind { kLoss, kScore, kRate };

  std::string name;
  Kind kind;
  std::map<int, double> points;  // By iteration. A resumed run's replace those that it repeats.
};

// In the order they first appear.
std::vector<Curve> ParseTrainingLog(std::string_view text);

}  // namespace crema
