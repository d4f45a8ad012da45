#pragma once

#include <optional>
#include <string>

#include "io/proto/definitions.h"
#include "layers/data/mean.h"
#include "runtime/net.h"

namespace crema::tools {

// Prepares an image file, and makes it a net's input.
class ImageInput {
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

  // A training net's data layer gives the preprocessing, and becomes an Input layer.
  ImageInput(NetDefinition& definition, Preprocessing given);
  // Checks the model that was built from that definition, and settles the mean and the size.
  void Fit(const Model& model, const Origin& origin);
  // Does that for a net, and gives it a batch of one.
  void Attach(Net& net, const Origin& origin);
  void Set(Net& net, const std::string& image_path) const;
  // Whether the net gets only the middle of an image.
  bool crops(Net& net) const;

  // What convert_imageset wrote beside the training net's database, or the label map that the net
  // names, if it is there.
  const std::string& labels_file() const { return labels_file_; }
  // The blob that gets the image. Before Fit, only a training net has one.
  const std::string& input() const { return input_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }
  const Mean& mean() const { return mean_.value(); }  // Only after Fit.

 private:
  void ReplaceDataLayer(proto::LayerParameter& layer, const Origin& origin);

  Preprocessing preprocessing_;
  std::optional<Mean> mean_;
  std::string input_, labels_file_;
};

// From --mean_file, --mean_value, --scale, --resize and --rgb.
ImageInput::Preprocessing PreprocessingFromFlags();

}  // namespace crema::tools
