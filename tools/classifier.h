#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/proto/definitions.h"
#include "layers/data/mean.h"
#include "runtime/net.h"

namespace crema::tools {

// A net that gives each class of an image a score, and what is done to the image first.
class Classifier {
 public:
  struct Size {
    int64_t height = 0, width = 0;
  };
  // What is set here comes before what a training net says.
  struct Preprocessing {
    proto::TransformationParameter transform;
    Size resized;  // Before the middle is cut out.
    bool is_rgb = false;
    bool averages_mean = false;  // Makes one value for each channel of a mean image.
  };

  // From a deploy net, or from a training net, whose data layer then gives the preprocessing.
  Classifier(NetDefinition definition, const std::string& weights, const Context& context,
             Preprocessing given);

  int64_t classes() const { return net_->blob(scores_).count(); }
  // What convert_imageset wrote beside the training net's database, if it is there.
  const std::string& labels_file() const { return labels_file_; }

  std::vector<double> Scores(const std::string& image_path);

 private:
  void ReplaceDataLayer(proto::LayerParameter& layer, const Origin& origin);
  void ChooseScores(const NetDefinition& definition);

  Preprocessing preprocessing_;
  std::optional<Mean> mean_;
  std::unique_ptr<Net> net_;
  std::string input_, scores_, labels_file_;
  bool adds_softmax_ = false;
};

}  // namespace crema::tools
