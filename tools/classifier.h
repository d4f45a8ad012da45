#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/inputs/image_input.h"

namespace crema::tools {

// Returns the last SoftmaxWithLoss layer that the definition's state selects, or null. Its first
// bottom holds a training net's scores.
const proto::LayerParameter* LastSoftmaxLoss(const NetDefinition& definition);

// Returns the index of the value that holds a net's scores: the last output that comes from a
// Softmax, or else the last output.
int ScoresOf(const Model& model);

// Runs a net on one image at a time, and gives a score for each class.
class Classifier {
 public:
  // Takes a deploy net, or a training net, whose data layer then supplies the preprocessing.
  Classifier(NetDefinition definition, const std::string& weights, const Context& context,
             ImageInput::Preprocessing given);

  int64_t classes() const { return net_->blob(scores_).count(); }
  const std::string& labels_file() const { return input_.labels_file(); }

  std::vector<double> Scores(const std::string& image_path);

 private:
  void ChooseScores(const NetDefinition& definition);

  ImageInput input_;
  std::unique_ptr<Net> net_;
  std::string scores_;
  bool adds_softmax_ = false;
};

}  // namespace crema::tools
