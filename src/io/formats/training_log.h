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
  // Values by iteration. A resumed run's points replace those of the iterations that it repeats.
  std::map<int, double> points;
};

// Returns the curves in the order in which they first appear.
std::vector<Curve> ParseTrainingLog(std::string_view text);

}  // namespace crema
