#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/inputs/image_input.h"

namespace crema::tools {

// The last SoftmaxWithLoss of the definition's state, or null. It reads a training net's scores.
const proto::LayerParameter* LastSoftmaxLoss(const NetDefinition& definition);

// The value that has a net's scores: the last output that a Softmax gives, or else the last output.
int ScoresOf(const Model& model);

// A net that gives each class of an image a score.
class Classifier {
 public:
  // From a deploy net, or from a training net, whose data layer then gives the preprocessing.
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
