#include "runtime/reports/confusion.h"

#include <algorithm>
#include <iomanip>

namespace crema {

Confusion::Confusion(const Model& model) {
  const auto judge = std::ranges::find_if(
      model.layers, [](const ModelLayer& each) { return each.layer && each.layer->judging(); });
  Require(judge != model.layers.end(),
          "a confusion matrix needs an Accuracy or SoftmaxWithLoss layer");
  const Judging judging = *judge->layer->judging();
  const std::vector<Operand>& bottoms = model.graph.nodes[judge - model.layers.begin()].bottoms;
  const Value& scores = model.graph.values[bottoms[0].id];
  scores_ = scores.name;
  labels_ = model.graph.values[bottoms[1].id].name;
  axis_ = scores.shape.Axis(judging.axis);
  classes_ = scores.shape[axis_];
  ignored_ = judging.ignored_label;
}

void Confusion::Add(Net& net) {
  const Blob& blob = net.blob(scores_);
  const std::vector<double> scores = blob.GetData(), labels = net.blob(labels_).GetData();
  Require(scores.size() == labels.size() * classes_,
          "a later layer reshapes the scores or the labels in place");
  const int64_t inner = blob.shape().count(axis_ + 1);
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    const auto label = static_cast<int64_t>(labels[i]);
    if (label == ignored_) continue;
    const double* row = &scores[i / inner * classes_ * inner + i % inner];
    int64_t chosen = 0;
    for (int64_t c = 1; c < classes_; ++c)
      chosen = row[c * inner] > row[chosen * inner] ? c : chosen;
    ++counts_[{label, chosen}];
  }
}

void Confusion::Print(const std::vector<std::string>& names, std::ostream& out) const {
  int64_t largest = classes_;
  for (const auto& [cell, count] : counts_) largest = std::max(largest, count);
  const auto width = static_cast<int>(Text(largest).size()) + 2;
  out << "Rows are true classes, and columns are predicted ones.\n" << std::setw(width) << "";
  for (int64_t chosen = 0; chosen < classes_; ++chosen) out << std::setw(width) << chosen;
  out << '\n';
  for (int64_t label = 0; label < classes_; ++label) {
    out << std::setw(width) << label;
    for (int64_t chosen = 0; chosen < classes_; ++chosen) {
      const auto found = counts_.find({label, chosen});
      out << std::setw(width) << (found == counts_.end() ? 0 : found->second);
    }
    out << (names.empty() ? "" : "  " + names[label]) << '\n';
  }
}

}  // namespace crema
