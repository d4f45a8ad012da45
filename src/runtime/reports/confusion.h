#pragma once

#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/net.h"

namespace crema {

// A confusion matrix: how often a classifier predicts each class for the samples of each class.
class Confusion {
 public:
  // Watches the bottoms of the model's first Accuracy or SoftmaxWithLoss layer. Throws if there is
  // none.
  explicit Confusion(const Model& model);

  // The blobs that the net must keep.
  std::vector<std::string> blobs() const { return {scores_, labels_}; }

  // Counts the last batch's predictions. Call it after each forward run.
  void Add(Net& net);

  // Prints a row for each true class, and a column for each predicted one. `names` may be empty.
  void Print(const std::vector<std::string>& names, std::ostream& out) const;

  int64_t classes() const { return classes_; }

 private:
  std::string scores_, labels_;
  int axis_;
  int64_t classes_;
  std::optional<int> ignored_;
  std::map<std::pair<int64_t, int64_t>, int64_t> counts_;
};

}  // namespace crema
