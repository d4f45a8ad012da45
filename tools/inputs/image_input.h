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
  // These settings override those of a training net's data layer.
  struct Preprocessing {
    proto::TransformationParameter transform;
    Size resized;  // The image's size before the centre crop.
    bool is_rgb = false;
    bool averages_mean = false;  // Reduces a mean image to one value for each channel.
  };

  // If the net has a data layer, takes the preprocessing from it, and replaces it with an Input
  // layer in `definition`.
  ImageInput(NetDefinition& definition, Preprocessing given);
  // Checks the model that was built from that definition, and settles the mean and the size.
  void Fit(const Model& model, const Origin& origin);
  // Calls Fit on the net's model, and reshapes the net to a batch of one.
  void Attach(Net& net, const Origin& origin);
  void Set(Net& net, const std::string& image_path) const;
  // Whether the net gets only the middle of an image.
  bool crops(Net& net) const;

  // The file of class names: the label map that the net names, or else the labels.txt that
  // convert_imageset wrote in the net's database. Empty if neither exists.
  const std::string& labels_file() const { return labels_file_; }
  // The name of the blob that gets the image. For a deploy net, it is empty until Fit.
  const std::string& input() const { return input_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }
  const Mean& mean() const { return mean_.value(); }  // Only after Fit.

 private:
  void ReplaceDataLayer(proto::LayerParameter& layer, const Origin& origin);

  Preprocessing preprocessing_;
  std::optional<Mean> mean_;
  std::string input_, labels_file_;
};

// Reads --mean_file, --mean_value, --scale, --resize and --rgb.
ImageInput::Preprocessing PreprocessingFromFlags();

}  // namespace crema::tools
