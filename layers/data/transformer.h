#pragma once

#include <string>
#include <vector>

#include "graph/layer_config.h"
#include "graph/operation.h"
#include "io/db/record.h"
#include "layers/augmentation/augmenter.h"
#include "layers/data/mean.h"
#include "layers/data/transformer_kernel.h"

namespace crema {

// Applies transform_param. The host only crops, so that a batch travels as bytes; the device
// subtracts the mean, scales, mirrors and augments.
class Transformer {
 public:
  // `first` fixes the shape and type that every image must have once it is cropped.
  Transformer(const LayerConfig& config, const proto::TransformationParameter& settings,
              int64_t batch_size, const Record& first);

  const Shape& batch_shape() const { return batch_shape_; }
  Shape label_shape() const {
    return labels_ > 1 ? Shape{batch_shape_[0], labels_} : Shape{batch_shape_[0]};
  }
  size_t batch_bytes() const;
  bool mixes() const { return augmenter_.mixes(); }

  // Whether each batch takes the size of its image. As in Caffe, that is so for batches of one
  // image with no crop and no mean file.
  bool follows_images() const {
    return batch_shape_[0] == 1 && crop_.height == 0 && mean_.file.empty();
  }
  void Follow(const Shape& image) {
    batch_shape_ = batch_shape_.With(2, image[1]).With(3, image[2]);
  }

  // Crops an image into slot `index` of a packed batch, on the host. `random` is that image's own.
  void Pack(const Record& image, const Random& random, int64_t index, std::byte* batch) const;

  // Prepare uploads the mean. Unpack fills the frame's tops from a packed batch, on the device. The
  // tops may have fewer rows than the batch. The second top has the labels, and two more are for
  // mixup (graph/passes/mixed_labels.h).
  void Prepare(Device& device);
  void Unpack(const std::byte* batch, const Frame& frame) const;

 private:
  Shape Cropped(const Shape& image) const;
  size_t pixel_bytes() const { return are_bytes_ ? 1 : sizeof(float); }
  // A packed batch holds its labels, its Samples, any Variations, and then its pixels.
  size_t label_bytes() const { return batch_shape_[0] * labels_ * sizeof(double); }
  size_t variations_offset() const { return label_bytes() + batch_shape_[0] * sizeof(Sample); }
  size_t header_bytes() const {
    return variations_offset() + (augmenter_.is_on() ? batch_shape_[0] * sizeof(Variation) : 0);
  }

  bool training_, mirrors_, are_bytes_;
  CropSize crop_;
  int64_t labels_;
  float scale_;
  Mean mean_;
  Buffer device_mean_;
  Shape batch_shape_;
  Augmenter augmenter_;
};

}  // namespace crema
